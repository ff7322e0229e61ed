package redisid

import _ "embed" // for go:embed

var (
	//go:embed scripts/server.lua
	serverLua string
	//go:embed scripts/mint.lua
	mintLua string
)

var mintScript = newScript(serverLua + mintLua)
