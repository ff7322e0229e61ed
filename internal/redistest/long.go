package redistest

import "os"

// Long skips a test that takes long, unless REDISID_LONG is set, as .ci/run does.
func Long(t T) {
	t.Helper()
	if os.Getenv("REDISID_LONG") == "" {
		t.Skip("takes long: set REDISID_LONG=1")
	}
}
