package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid/internal/redistest"
	"github.com/redisid/redisid/internal/store"
)

func TestProgressIsShownAndWiped(t *testing.T) {
	t.Parallel()
	var terminal strings.Builder
	m := &meter{terminal: &terminal, started: time.Now()}
	shows := func(text string) func() bool {
		return func() bool {
			m.mu.Lock()
			defer m.mu.Unlock()
			return strings.Contains(terminal.String(), text)
		}
	}
	m.show()
	require.False(t, shows("\r")(), "with no work done it may be waiting for input")

	fmt.Fprint(metered{io.Discard, m, false}, "1\n2\n")
	redistest.Await(t, "the lines", shows("s: 2 lines"))
	ctx := store.WithProgress(t.Context(), &m.Progress)
	require.NoError(t, store.Each(ctx, []int{1, 2, 3}, func(context.Context, int, int) error { return nil }))
	redistest.Await(t, "the steps", shows("3 of 3 steps"))

	fmt.Fprint(metered{&terminal, m, true}, "done\n")
	m.show()
	assert.True(t, strings.HasSuffix(terminal.String(), "\r\x1b[Kdone\n"), terminal.String())
}

func TestProgressGivesWayToAPipeButNotAFile(t *testing.T) {
	t.Parallel()
	reader, pipe, err := os.Pipe()
	require.NoError(t, err)
	defer reader.Close()
	defer pipe.Close()
	file, err := os.Create(filepath.Join(t.TempDir(), "ids"))
	require.NoError(t, err)
	defer file.Close()

	assert.True(t, mayReachTerminal(pipe))
	assert.False(t, mayReachTerminal(file))
}
