package redisid

import (
	"github.com/redisid/redisid/internal/admin"
	"github.com/redisid/redisid/internal/mint"
	"github.com/redisid/redisid/internal/script"
)

// Each script is its openings and then its own file. It is sent by its hash, and
// in full only to a server that answers NOSCRIPT.
var (
	mintScripts = mint.Scripts{
		Mint:    script.New(ledgerLua, serverLua, mintLua),
		Recover: script.New(serverLua, primaryLua, recoverLua),
		Hold:    script.New(ledgerLua, serverLua, "local function mint(KEYS)\n", mintLua, "end\n", holdLua),
		Ping:    script.New(serverLua, primaryLua, pingLua),
		Count:   script.New(countLua),
	}
	sequenceScript = script.New(serverLua, primaryLua, sequenceLua)
	adminScripts   = admin.Scripts{Scan: script.New(serverLua, scanLua), Batch: script.New(batchLua)}
)
