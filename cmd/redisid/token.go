package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/redisid/redisid"
)

type tokenArgs struct {
	namedValues
	KeyFile string `env:"REDISID_TOKEN_KEY_FILE" placeholder:"FILE" help:"A file of keys, in place of $REDISID_TOKEN_KEY."`
}

type namedValues struct {
	Name   string   `arg:"" help:"The name that the values belong to."`
	Values []string `arg:"" optional:"" name:"value" help:"Read from standard input, one to a line, if none is given."`
}

func (tokenArgs) Help() string {
	return "Keys are hexadecimal, with commas or new lines between. The first encodes, and all decode.\n\n" +
		"Example:\n\n\topenssl rand -hex 32 > key.txt\n\tredisid next order | redisid token encode order --key-file key.txt"
}

func (a tokenArgs) tokens() (*redisid.Tokens[int64], error) {
	keys, err := readKeys(a.KeyFile, "REDISID_TOKEN_KEY")
	if err != nil {
		return nil, err
	}
	return redisid.NewTokens[int64](a.Name, keys[0], keys[1:]...)
}

// readKeys returns those in a file or else in a variable. There is no flag for a key itself, which would show in the list of processes.
func readKeys(path, variable string) (keys []string, _ error) {
	var source io.Reader = strings.NewReader(os.Getenv(variable))
	if path != "" {
		file, err := os.Open(path)
		if err != nil {
			return nil, fmt.Errorf("%w key file: %w", redisid.ErrInvalid, err)
		}
		defer file.Close()
		source = file
	}
	err := eachLine(source, func(_ int, line string) error {
		keys = append(keys, strings.FieldsFunc(bare(line), func(c rune) bool { return c == ',' })...)
		return nil
	})
	if err == nil && len(keys) == 0 {
		err = fmt.Errorf("%w key: none is given: set %s or pass --key-file", redisid.ErrInvalid, variable)
	}
	return keys, err
}

// printText returns what prints a result that is text, and needs no escaping, under its name in JSON.
func (s *session) printText(field string) func(text string) error {
	before, after := "", "\n"
	if s.JSON {
		before, after = `{"`+field+`":"`, "\"}\n"
	}
	return func(text string) error {
		line := append(s.out.AvailableBuffer(), before...)
		line = append(line, text...)
		_, err := s.out.Write(append(line, after...))
		return err
	}
}

func (s *session) printValue(_ string, value int64) error { return s.printNumber("value", value) }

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
	printToken := s.printText("token")
	return s.answer(c.Values, column{fields: numberFields, parse: c.parse, nullJSON: `{"token":null}`,
		print: func(_ string, value int64) error { return printToken(tokens.Encode(value)) }})
}

type decodeCommand struct{ tokenArgs }

func (c decodeCommand) Run(s *session) error {
	tokens, err := c.tokens()
	if err != nil {
		return err
	}
	return s.answer(c.Values, column{fields: []string{"token"}, parse: tokens.Decode, nullJSON: `{"value":null}`, print: s.printValue})
}
