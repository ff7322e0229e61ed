package redisid_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/gomodule/redigo/redis"
	"github.com/rafaeljusto/redigomock/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/admin"
	"github.com/redisid/redisid/internal/redistest"
)

// mintReply is mint.lua's reply at noon.
func mintReply(results ...string) []byte {
	header := fmt.Sprint(noon.Unix(), " 0.0.0.0.none ", noon.Unix(), " 1 - -")
	return []byte(strings.Join(append([]string{header}, results...), "\n"))
}

// opened expects the call that New makes.
func opened(conn *redigomock.Conn) *redigomock.Cmd {
	return conn.GenericCommand("EVALSHA").Expect(mintReply())
}

func mocked(t *testing.T, conn *redigomock.Conn) *redisid.Generator {
	return keep(t)(redisid.Borrow(ctx, redisid.Client{Do: func(_ context.Context, _ string, args []string) (any, error) {
		return conn.Do(args[0], redis.Args{}.AddFlat(args[1:])...)
	}}))
}

func TestSourceIsSentOnlyAfterNoScript(t *testing.T) {
	t.Parallel()
	want := utc.MinID(noon) + 1
	conn := redigomock.NewConn()
	bySHA := opened(conn).ExpectError(redis.Error("NOSCRIPT No matching script. Please use EVAL.")).Expect(mintReply((want + 1).String()))
	bySource := conn.GenericCommand("EVAL").Expect(mintReply(want.String()))

	g := mocked(t, conn)
	assert.Equal(t, want, next(t, g, "order"))
	assert.Equal(t, want+1, next(t, g, "order"))
	assert.Equal(t, 3, conn.Stats(bySHA))
	assert.Equal(t, 1, conn.Stats(bySource))
}

func TestMalformedReplies(t *testing.T) {
	t.Parallel()
	good := utc.MinID(noon) + 10
	for what, reply := range map[string]any{
		"nil":             nil,
		"a status":        "OK",
		"too short":       mintReply(),
		"too long":        mintReply("1", "2"),
		"a bad header":    "noon\n" + (good + 5).String(),
		"a rounded ID":    mintReply("1.2704e+18"),
		"an integer":      int64(good + 5),
		"a negative ID":   mintReply("-5"),
		"a past second":   mintReply((good - 1<<32).String()),
		"a carry":         mintReply((utc.MinID(noon) + 1<<32 - 1).String()),
		"an unknown word": mintReply("day off"),
	} {
		conn := redigomock.NewConn()
		opened(conn).Expect(mintReply(good.String())).Expect(reply)
		g := mocked(t, conn)
		require.Equal(t, good, next(t, g, "order"))
		_, err := g.NextN(ctx, "order", 2)
		assert.ErrorIs(t, err, redisid.ErrBadReply, what)
	}
}

func TestPassingErrorsAreRetried(t *testing.T) {
	t.Parallel()
	conn := redigomock.NewConn()
	call := opened(conn)
	for _, text := range []string{
		"LOADING Redis is loading the dataset in memory",
		"BUSY Redis is busy running a script.",
		"MASTERDOWN Link with MASTER is down",
		"CLUSTERDOWN The cluster is down",
		"ERR max number of clients reached",
		"ERR max concurrent connections exceeded", "ERR internal error", "upstream failure", "no upstream host", "ERR Connection timed out",
		"ERR Error running script (call to f_1): @user_script:9: @user_script: 9: -READONLY You can't write against a read only replica.",
	} {
		call.ExpectError(redis.Error(text))
	}
	call.Expect(mintReply((utc.MinID(noon) + 1).String()))
	g := mocked(t, conn)
	next(t, g, "order")
	assert.EqualValues(t, 11, g.Stats().Retries)
}

func TestLuacheck(t *testing.T) {
	t.Parallel()
	luacheck := redistest.Need(t, "luacheck")
	var checked int
	require.NoError(t, fs.WalkDir(os.DirFS("scripts"), ".", func(path string, _ fs.DirEntry, err error) error {
		name, isScript := strings.CutSuffix(path, ".lua")
		if !isScript || strings.HasPrefix(name, "include/") {
			return err
		}
		cmd := exec.Command(luacheck, "--formatter", "plain", "--filename", path, "-")
		cmd.Stdin = strings.NewReader(admin.Script(name).Source())
		out, _ := cmd.CombinedOutput() // it prints why it fails
		for line := range strings.Lines(string(out)) {
			assert.Contains(t, line, "unused function", "the one warning allowed, since an include serves several scripts")
		}
		checked++
		return nil
	}))
	assert.Positive(t, checked)
}
