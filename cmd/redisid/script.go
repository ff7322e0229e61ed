package main

import (
	"strings"

	"github.com/redisid/redisid/internal/admin"
)

type scriptCommand struct{}

func (scriptCommand) Help() string {
	return "Its first lines say how to call it.\n\nExample:\n\n\tredisid script | redis-cli -x SCRIPT LOAD"
}

func (scriptCommand) Run(s *session) error {
	source := admin.Script("mint").Source()
	return s.say(map[string]string{"script": source}, "%s", strings.TrimSuffix(source, "\n"))
}
