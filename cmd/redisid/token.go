package main

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/redisid/redisid"
)

type tokenArgs struct {
	Name    string   `arg:"" help:"The name that the values belong to."`
	Values  []string `arg:"" optional:"" name:"value" help:"Read from standard input, one to a line, if none is given."`
	KeyFile string   `env:"REDISID_TOKEN_KEY_FILE" placeholder:"FILE" help:"A file of keys, in place of $REDISID_TOKEN_KEY."`
}

func (tokenArgs) Help() string {
	return "Keys are hexadecimal, with commas or new lines between. The first encodes, and all decode.\n\n" +
		"Example:\n\n\topenssl rand -hex 32 > key.txt\n\tredisid next order | redisid token encode order --key-file key.txt"
}

// There is no flag for the key itself, which would show in the list of processes.
func (a tokenArgs) tokens() (*redisid.Tokens[int64], error) {
	var source io.Reader = strings.NewReader(os.Getenv("REDISID_TOKEN_KEY"))
	if a.KeyFile != "" {
		file, err := os.Open(a.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("%w key file: %w", redisid.ErrInvalid, err)
		}
		defer file.Close()
		source = file
	}
	var keys []string
	if err := eachLine(source, func(_ int, line string) error {
		keys = append(keys, strings.Split(line, ",")...)
		return nil
	}); err != nil {
		return nil, err
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%w token key: none is given: set REDISID_TOKEN_KEY or pass --key-file", redisid.ErrInvalid)
	}
	return redisid.NewTokens[int64](a.Name, keys[0], keys[1:]...)
}

type encodeCommand struct{ tokenArgs }

func (c encodeCommand) Run(s *session) error {
	tokens, err := c.tokens()
	if err != nil {
		return err
	}
	return s.eachValue(c.Values, func(text string) error {
		value, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return explainNumber(text, fmt.Errorf("%w value %.40q: want a whole number that fits 64 bits", redisid.ErrInvalid, text))
		}
		if s.JSON {
			return s.printJSON(map[string]string{"token": tokens.Encode(value)})
		}
		_, err = s.out.WriteString(tokens.Encode(value) + "\n")
		return err
	})
}

type decodeCommand struct{ tokenArgs }

func (c decodeCommand) Run(s *session) error {
	tokens, err := c.tokens()
	if err != nil {
		return err
	}
	return s.eachValue(c.Values, func(token string) error {
		value, err := tokens.Decode(token)
		if err != nil {
			return err
		}
		return s.printNumber("value", value)
	})
}
