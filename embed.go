package redisid

import "embed"

//go:embed scripts
var scriptFiles embed.FS
