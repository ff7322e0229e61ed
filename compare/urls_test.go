package compare_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
)

// readsParameter finds where go-redis and rueidis take a parameter from a URL.
var readsParameter = regexp.MustCompile(`(?:\bq\.(?:[a-z]\w+|Has|Get)\(|const name = )"(\w+)"`)

func TestEachParameterOfTheClientsIsKnown(t *testing.T) {
	t.Parallel()
	known := map[string]bool{}
	for module, files := range map[string][]string{
		"github.com/redis/go-redis/v9": {"options.go", "osscluster.go", "sentinel.go"}, "github.com/redis/rueidis": {"url.go"},
	} {
		dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module).Output()
		require.NoError(t, err)
		for _, file := range files {
			source, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), file))
			require.NoError(t, err)
			for _, found := range readsParameter.FindAllSubmatch(source, -1) {
				known[string(found[1])] = true
			}
		}
	}
	require.Greater(t, len(known), 50)
	for name := range known {
		g, err := redisid.Open(t.Context(), "rediss://unused.invalid?"+name+"=1", redisid.WithLazyConnect()) // which dials nothing
		if assert.NoError(t, err, name) {
			require.NoError(t, g.Close())
		}
	}
}
