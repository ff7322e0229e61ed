package redistest

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gomodule/redigo/redis"
	"github.com/stretchr/testify/require"
)

// StartTwemproxy starts twemproxy before three servers, and returns its address. It
// routes a script by its first key, and checks no other.
func StartTwemproxy(t T) string {
	t.Helper()
	program, addr := Need(t, "nutcracker"), fmt.Sprint("127.0.0.1:", FreePort(t))
	config := fmt.Sprintf("pool:\n  listen: %s\n  redis: true\n  hash_tag: \"{}\"\n  servers:\n", addr)
	for range 3 {
		config += fmt.Sprintf("   - %s:1\n", Start(t).Addr)
	}
	file := filepath.Join(t.TempDir(), "nutcracker.yml")
	require.NoError(t, os.WriteFile(file, []byte(config), 0o600))
	cmd := exec.Command(program, "-c", file, "-a", "127.0.0.1", "-s", strconv.Itoa(FreePort(t)))
	dieWithParent(cmd)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	Await(t, "twemproxy to start", func() bool {
		c, err := net.Dial("tcp", addr)
		return err == nil && c.Close() == nil
	})
	return addr
}

// StartSharded imitates a sharded hosted service, and returns its one address. It has no
// CLUSTER command, and refuses a script with no keys or with keys that differ in hash tag.
func StartSharded(t T) string {
	t.Helper()
	shards := []*Server{Start(t), Start(t), Start(t)}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for client, err := l.Accept(); err == nil; client, err = l.Accept() {
			go serveSharded(client, shards)
		}
	}()
	return l.Addr().String()
}

func serveSharded(client net.Conn, shards []*Server) {
	// A command is an array of texts, as a reply may be.
	commands, out := redis.NewConn(client, 0, 0), bufio.NewWriter(client)
	defer commands.Close()
	for args, err := redis.Strings(commands.Receive()); err == nil; args, err = redis.Strings(commands.Receive()) {
		writeReply(out, routeSharded(args, shards))
		_ = out.Flush() // the next Receive notices a failure
	}
}

func routeSharded(args []string, shards []*Server) any {
	keys := args[1:min(2, len(args))]
	if args[0] == "CLUSTER" {
		return redis.Error("ERR unknown command 'CLUSTER'")
	} else if strings.HasPrefix(args[0], "EVAL") {
		n, _ := strconv.Atoi(args[2])
		if keys = args[3 : 3+n]; n == 0 {
			return redis.Error("ERR for user_script: it must have a key")
		}
	}
	var tag string
	for i, key := range keys {
		_, rest, _ := strings.Cut(key, "{")
		if inner, _, closed := strings.Cut(rest, "}"); closed && inner != "" {
			key = inner
		}
		if i > 0 && key != tag {
			return redis.Error("CROSSSLOT Keys in request don't hash to the same slot")
		}
		tag = key
	}
	reply, err := shards[len(tag)%len(shards)].Try(args[0], redis.Args{}.AddFlat(args[1:])...)
	if err != nil {
		return redis.Error(err.Error())
	}
	return reply
}

func writeReply(out *bufio.Writer, reply any) {
	switch reply := reply.(type) {
	case redis.Error:
		fmt.Fprintf(out, "-%s\r\n", reply)
	case int64:
		fmt.Fprintf(out, ":%d\r\n", reply)
	case []byte:
		fmt.Fprintf(out, "$%d\r\n%s\r\n", len(reply), reply)
	case []any:
		fmt.Fprintf(out, "*%d\r\n", len(reply))
		for _, item := range reply {
			writeReply(out, item)
		}
	default:
		fmt.Fprint(out, "$-1\r\n")
	}
}
