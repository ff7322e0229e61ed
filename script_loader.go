package redisid

import (
	"regexp"
	"strings"
	"sync"

	"github.com/redisid/redisid/internal/store"
)

var (
	includeLine = regexp.MustCompile(`(?m)^ *-- include .+\n`)
	scripts     sync.Map // name → store.Script
)

// loadScript returns scripts/NAME.lua, whole.
func loadScript(name string) store.Script {
	if script, ok := scripts.Load(name); ok {
		return script.(store.Script)
	}
	script := store.NewScript(joinScript(name))
	scripts.Store(name, script)
	return script
}

// joinScript puts the files of scripts/include in place of each line that names them. Redis
// makes a script's functions anew at each call, so those that few calls need are included in the
// branch that does.
func joinScript(name string) string {
	return includeLine.ReplaceAllStringFunc(readScript(name), func(line string) string {
		var joined strings.Builder
		for _, include := range strings.Fields(line)[2:] {
			joined.WriteString("\n" + joinScript("include/"+include) + "\n")
		}
		return joined.String()
	})
}

func readScript(name string) string {
	source, err := scriptFiles.ReadFile("scripts/" + name + ".lua")
	if err != nil {
		panic(err) // the names are constants
	}
	return string(source)
}
