package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid/internal/redistest"
)

func TestQuickstart(t *testing.T) {
	for url, says := range map[string]string{"": "embedded miniredis", redistest.Any(t).URL(): "the server at REDIS_URL"} {
		var out strings.Builder
		require.NoError(t, run(t.Context(), &out, url))
		assert.Contains(t, out.String(), says)
		assert.Contains(t, out.String(), "sequence 1\n")
		assert.Contains(t, out.String(), "30000 distinct")
	}
}
