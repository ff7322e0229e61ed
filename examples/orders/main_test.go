package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid/internal/redistest"
)

func TestMain(m *testing.M) {
	if os.Getenv("BE_THE_SERVICE") != "" {
		main()
	}
	m.Run()
}

func TestTwoProcesses(t *testing.T) {
	s, dir := redistest.Any(t), t.TempDir()
	var urls []string
	for range 2 {
		cmd := exec.Command(os.Args[0], "127.0.0.1:0", dir)
		cmd.Env = append(os.Environ(), "BE_THE_SERVICE=1", "REDIS_URL="+s.URL(), "REDISID_TOKEN_KEY="+strings.Repeat("5a", 32))
		out, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
		url, err := bufio.NewReader(out).ReadString('\n')
		require.NoError(t, err)
		urls = append(urls, strings.TrimSpace(url)+"/orders")
	}
	request := func(method, url, body string) (int, string) {
		r, err := http.NewRequest(method, url, strings.NewReader(body))
		require.NoError(t, err)
		response, err := http.DefaultClient.Do(r)
		require.NoError(t, err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return response.StatusCode, strings.TrimSpace(string(text))
	}

	for i := range 40 {
		if i == 20 {
			s.Do("FLUSHALL")
		}
		order := fmt.Sprint(i, " teas")
		status, token := request(http.MethodPost, urls[i%2], order)
		require.Equal(t, http.StatusOK, status)
		_, shown := request(http.MethodGet, urls[1-i%2]+"/"+token, "")
		assert.Equal(t, order, shown)
	}
	status, _ := request(http.MethodGet, urls[0]+"/678064255299223553", "")
	assert.Equal(t, http.StatusNotFound, status)
}
