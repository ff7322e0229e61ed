package faults

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// cut says which story fails without a guard. A guard is the line after a comment "-- guard NAME:".
// A condition is cut by making it false, and any other statement by removing it.
type cut struct {
	story string
	value string // unless empty, the guard assigns this instead; a local gets false by default
}

// cuts has one for each guard, by its name.
func cuts() map[string]cut {
	all := maps.Clone(idCuts)
	maps.Copy(all, sequenceCuts)
	maps.Copy(all, moveCuts)
	return all
}

var (
	guardLine  = regexp.MustCompile(`-- guard ([\w-]+):.*\n *(.+)`)
	condition  = regexp.MustCompile(`^((?:else)?if) .+ then$`)
	assignment = regexp.MustCompile(`^((?:local )?[\w., ]+) = `)
)

// without returns what cuts a guard out of a script.
func without(guard string) func(source string) string {
	value := cuts()[guard].value
	return func(source string) string {
		return guardLine.ReplaceAllStringFunc(source, func(lines string) string {
			parts := guardLine.FindStringSubmatch(lines)
			if parts[1] != guard {
				return lines
			}
			return "\n" + cutLine(parts[2], value)
		})
	}
}

func cutLine(line, value string) string {
	switch {
	case condition.MatchString(line):
		return condition.ReplaceAllString(line, "$1 false then")
	case value != "":
		return assignment.FindString(line) + value
	case strings.HasPrefix(line, "local "):
		return assignment.FindString(line) + "false"
	}
	return ""
}

func TestEachGuardHasAStory(t *testing.T) {
	t.Parallel()
	var guards []string
	require.NoError(t, filepath.WalkDir("../../scripts", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		source, err := os.ReadFile(path)
		for _, parts := range guardLine.FindAllStringSubmatch(string(source), -1) {
			guards = append(guards, parts[1])
		}
		return err
	}))
	assert.ElementsMatch(t, guards, slices.Collect(maps.Keys(cuts())))
	for guard, c := range cuts() {
		assert.Contains(t, stories(), c.story, guard)
	}
}
