package compare_test

import (
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/redistest"
)

// startPostgres starts a server on a free loopback port, and returns its URL and a pool.
func startPostgres(t *testing.T) (string, *sql.DB) {
	initdb, postgres := redistest.Need(t, "initdb"), redistest.Need(t, "postgres")
	dir, err := os.MkdirTemp("", "postgres") // another user could not enter t.TempDir
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	attr := &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	if os.Getuid() == 0 { // PostgreSQL will not run as root
		const nobody = 65534
		attr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		require.NoError(t, os.Chown(dir, nobody, nobody))
	}
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(program, append(args, "-D", dir)...)
		cmd.Dir, cmd.SysProcAttr = dir, attr
		return cmd
	}
	out, err := command(initdb, "--no-sync", "--no-locale", "-E", "UTF8", "-U", "test").CombinedOutput()
	require.NoError(t, err, "%s", out)

	port := strconv.Itoa(redistest.FreePort(t))
	server := command(postgres, "-h", "127.0.0.1", "-p", port, "-k", "")
	require.NoError(t, server.Start())
	t.Cleanup(func() {
		_ = server.Process.Signal(syscall.SIGQUIT)
		_ = server.Wait()
	})
	url := fmt.Sprintf("postgres://test@127.0.0.1:%s/postgres?sslmode=disable", port)
	db, err := sql.Open("pgx", url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	redistest.Await(t, "PostgreSQL to start", func() bool { return db.Ping() == nil })
	return url, db
}

func TestPostgres(t *testing.T) {
	t.Parallel()
	url, db := startPostgres(t)
	_, err := db.Exec("CREATE TABLE orders (id BIGINT PRIMARY KEY, parent BIGINT)")
	require.NoError(t, err)
	_, err = db.Exec("INSERT INTO orders VALUES ($1, $2), ($3, $4)", sample, sql.Null[redisid.ID]{}, sample+1, sql.Null[redisid.ID]{V: sample, Valid: true})
	require.NoError(t, err)

	t.Run("BIGINT through database/sql", func(t *testing.T) {
		for want, wantParent := range map[redisid.ID]sql.Null[redisid.ID]{sample: {}, sample + 1: {V: sample, Valid: true}} {
			var id redisid.ID
			var parent sql.Null[redisid.ID]
			require.NoError(t, db.QueryRow("SELECT * FROM orders WHERE id = $1", want).Scan(&id, &parent))
			assert.Equal(t, want, id)
			assert.Equal(t, wantParent, parent)
		}
		for _, notAnID := range []string{"NULL::BIGINT", "max(id)::DOUBLE PRECISION"} {
			assert.ErrorIs(t, db.QueryRow("SELECT "+notAnID+" FROM orders").Scan(new(redisid.ID)), redisid.ErrInvalid)
		}
	})

	for mode, encodesSlices := range map[string]bool{"cache_statement": true, "simple_protocol": false, "exec": false} {
		t.Run("pgx "+mode, func(t *testing.T) {
			conn, err := pgx.Connect(ctx, url+"&default_query_exec_mode="+mode)
			require.NoError(t, err)
			defer conn.Close(ctx)
			find := func(where string, arg any) (found []redisid.ID, err error) {
				err = conn.QueryRow(ctx, "SELECT array_agg(id ORDER BY id) FROM orders WHERE "+where, arg).Scan(&found)
				return found, err
			}
			found, err := find("id = $1", sample)
			require.NoError(t, err)
			assert.Equal(t, []redisid.ID{sample}, found)

			ids := []redisid.ID{sample, sample + 1}
			if !encodesSlices {
				_, err = find("id = ANY($1)", ids)
				require.ErrorContains(t, err, "cannot find encode plan")
				conn.TypeMap().RegisterDefaultPgType([]redisid.ID{}, "_int8")
			}
			found, err = find("id = ANY($1)", ids)
			require.NoError(t, err)
			assert.Equal(t, ids, found)
		})
	}
}
