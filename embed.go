package redisid

import _ "embed" // for go:embed

var (
	//go:embed scripts/server.lua
	serverLua string
	//go:embed scripts/primary.lua
	primaryLua string
	//go:embed scripts/ledger.lua
	ledgerLua string
	//go:embed scripts/mint.lua
	mintLua string
	//go:embed scripts/recover.lua
	recoverLua string
	//go:embed scripts/hold.lua
	holdLua string
	//go:embed scripts/sequence.lua
	sequenceLua string
	//go:embed scripts/ping.lua
	pingLua string
	//go:embed scripts/count.lua
	countLua string
	//go:embed scripts/scan.lua
	scanLua string
	//go:embed scripts/batch.lua
	batchLua string
)
