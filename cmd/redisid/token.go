package main

import (
	"fmt"
	"io"
	"os"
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
		keys = append(keys, strings.FieldsFunc(bare(line), func(c rune) bool { return c == ',' })...)
		return nil
	}); err != nil {
		return nil, err
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%w token key: none is given: set REDISID_TOKEN_KEY or pass --key-file", redisid.ErrInvalid)
	}
	return redisid.NewTokens[int64](a.Name, keys[0], keys[1:]...)
}

type encodeCommand struct {
	tokenArgs
	Signed bool `help:"Take negative values too, as a sequence may have. No ID is negative."`
}

// parse reads an ID or, with --signed, an ID after a minus.
func (c encodeCommand) parse(text string) (int64, error) {
	if digits, negative := strings.CutPrefix(text, "-"); negative {
		if value, err := parseID(digits); err == nil && value > 0 {
			if !c.Signed {
				return 0, fmt.Errorf("%w ID %s: no ID is negative: for a sequence's values, pass --signed", redisid.ErrInvalid, text)
			}
			return -value, nil
		}
	}
	return parseID(text)
}

func (c encodeCommand) Run(s *session) error {
	tokens, err := c.tokens()
	if err != nil {
		return err
	}
	before, after := "", "\n"
	if s.JSON {
		before, after = `{"token":"`, "\"}\n"
	}
	return s.answer(c.Values, column{fields: numberFields, parse: c.parse, nullJSON: `{"token":null}`,
		print: func(_ string, value int64) error {
			_, err := s.out.Write(append(append(append(s.out.AvailableBuffer(), before...), tokens.Encode(value)...), after...))
			return err
		}})
}

type decodeCommand struct{ tokenArgs }

func (c decodeCommand) Run(s *session) error {
	tokens, err := c.tokens()
	if err != nil {
		return err
	}
	return s.answer(c.Values, column{fields: []string{"token"}, parse: tokens.Decode, nullJSON: `{"value":null}`,
		print: func(_ string, value int64) error { return s.printNumber("value", value) }})
}
