package compare_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"

	"github.com/redisid/redisid/internal/redistest"
)

var release = module.Version{Path: "github.com/redisid/redisid", Version: "v0.1.0"}

// shell runs a script and returns what it printed.
func shell(t *testing.T, dir string, env []string, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	var errOut strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &errOut
	out, err := cmd.Output()
	require.NoError(t, err, "%s\n%s", script, &errOut)
	return string(out)
}

func readmeBlock(t *testing.T, pattern string) string {
	readme, err := os.ReadFile("../README.md")
	require.NoError(t, err)
	found := regexp.MustCompile("(?s)" + pattern + "```\n").FindSubmatch(readme)
	require.NotNil(t, found, pattern)
	return string(found[1])
}

// TestInstall builds the README's example in a new module, and installs the
// command, from each kind of source. Other modules come from the local cache.
func TestInstall(t *testing.T) {
	t.Parallel()
	s, root := redistest.Start(t), t.TempDir()
	cache := "file://" + strings.TrimSpace(shell(t, "..", nil, "go mod download; go env GOMODCACHE")) + "/cache/download"

	var archive bytes.Buffer
	require.NoError(t, zip.CreateFromDir(&archive, release, ".."))
	versions, checkout := filepath.Join(root, "proxy", release.Path, "@v"), filepath.Join(root, "redisid")
	require.NoError(t, os.MkdirAll(versions, 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(versions, "v0.1.0.zip"), archive.Bytes(), 0o644))
	require.NoError(t, zip.Unzip(checkout, release, filepath.Join(versions, "v0.1.0.zip")))
	// In a linked worktree .git is a file, which the zip keeps and which leads to the real repository.
	require.NoError(t, os.RemoveAll(filepath.Join(checkout, ".git")))
	shell(t, versions, nil, `echo v0.1.0 >list; echo '{"Version":"v0.1.0"}' >v0.1.0.info; cp `+checkout+`/go.mod v0.1.0.mod`)
	shell(t, checkout, []string{"GIT_CONFIG_GLOBAL=" + os.DevNull},
		"git init -q; git add .; git -c user.name=test -c user.email=test@example.com commit -qm release; git tag v0.1.0")

	published := "go get " + release.Path + "@latest; go install " + release.Path + "/cmd/redisid@latest"
	for name, source := range map[string]struct {
		steps string
		env   []string
	}{
		"checkout": {readmeBlock(t, "## Install.*?```sh\n(.*?)"), []string{"GOPROXY=" + cache}},
		"zip":      {published, []string{"GOPROXY=file://" + filepath.Join(root, "proxy") + "," + cache}},
		"git": {published, []string{
			"GOPROXY=" + cache, "GOPRIVATE=" + release.Path, "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
			"GIT_CONFIG_KEY_0=url.file://" + checkout + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + release.Path,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			app := filepath.Join(root, "app-"+name)
			require.NoError(t, os.Mkdir(app, 0o755))
			require.NoError(t, os.WriteFile(filepath.Join(app, "main.go"), []byte(readmeBlock(t, "```go\n(package main.*?)")), 0o644))
			env := append(source.env, "GOMODCACHE="+t.TempDir(), "GOBIN="+app, "GOFLAGS=-modcacherw -trimpath", "GOSUMDB=off", "REDIS_URL="+s.URL())
			out := shell(t, app, env, "go mod init app\n"+source.steps+"\ngo run .")

			require.Regexp(t, `^\d{18}\n$`, out)
			assert.Greater(t, shell(t, app, env, "./redisid next order"), out)
			assert.NotContains(t, shell(t, app, env, "go list -deps ."), "miniredis")
		})
	}
}
