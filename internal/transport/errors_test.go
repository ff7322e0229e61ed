package transport

import (
	"errors"
	"strings"
	"testing"

	"github.com/gomodule/redigo/redis"
	"github.com/stretchr/testify/assert"

	"github.com/redisid/redisid/internal/errs"
)

func TestErrorsAreClassifiedAlikeForEveryClient(t *testing.T) {
	for text, lasts := range map[string]bool{
		"ERR max concurrent connections exceeded": false,
		"ERR internal error":                      false,
		"upstream failure":                        false,
		"no upstream host":                        false,
		"ERR Connection timed out":                false,
		"ERR words that no service has used yet":  false,
		"LOADING Redis is loading the dataset":    false,
		"ERR Error running script (call to f_1): @user_script:9: -READONLY You can't write": false,

		"WRONGPASS invalid username-password pair":              true,
		"ERR DB index is out of range":                          true,
		"ERR unknown command 'EVALSHA'":                         true,
		"ERR user_script:1: attempt to compare nil with number": true,
		"MOVED 1 127.0.0.1:7000":                                true,
	} {
		// As redigo, go-redis and rueidis give it.
		for _, err := range []error{redis.Error(text), errors.New(text), errors.New(strings.TrimPrefix(text, "ERR "))} {
			assert.Equal(t, lasts, errs.Lasting(Classify(err, false)), "%T %v", err, err)
		}
	}
	assert.False(t, errs.Lasting(Classify(errors.New("MOVED 1 127.0.0.1:7000"), true)))
}
