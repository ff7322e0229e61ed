package redisid

import (
	"regexp"
	"strings"
	"sync"

	"github.com/redisid/redisid/internal/store"
)

var (
	includeLine = regexp.MustCompile(`(?m)^-- include (.+)\n`)
	scripts     sync.Map // name → store.Script
)

// loadScript returns scripts/NAME.lua, with the files that it includes in place of the line that names them.
func loadScript(name string) store.Script {
	if script, ok := scripts.Load(name); ok {
		return script.(store.Script)
	}
	source := includeLine.ReplaceAllStringFunc(readScript(name), func(line string) string {
		var joined strings.Builder
		for include := range strings.FieldsSeq(strings.TrimPrefix(line, "-- include")) {
			joined.WriteString("\n" + readScript("include/"+include))
		}
		return joined.String()
	})
	script := store.NewScript(source)
	scripts.Store(name, script)
	return script
}

func readScript(name string) string {
	source, err := scriptFiles.ReadFile("scripts/" + name + ".lua")
	if err != nil {
		panic(err) // the names are constants
	}
	return string(source)
}
