package main

import (
	"fmt"
	"os"

	"github.com/redisid/redisid"
)

type numberArgs struct {
	namedValues
	Digits  int    `required:"" env:"REDISID_NUMBER_DIGITS" placeholder:"N" help:"How many a number has, from 8 to 15."`
	KeyFile string `env:"REDISID_NUMBER_KEY_FILE" placeholder:"FILE" help:"A file with the key, in place of $REDISID_NUMBER_KEY. With neither, it is the tokens'."`
}

func (numberArgs) Help() string {
	return "Example:\n\n\tredisid number decode order 3475-5040-800 --digits 11 --key-file key.txt"
}

func (a numberArgs) numbers() (*redisid.Numbers, error) {
	keys, err := readKeys(a.keySource())
	if err != nil {
		return nil, err
	}
	var numbers *redisid.Numbers
	for _, key := range keys { // since a comment is no second key
		numbers, err = redisid.NewNumbers(a.Name, key, a.Digits)
		if err != nil {
			return nil, err
		}
	}
	if len(keys) > 1 {
		return nil, fmt.Errorf("%w key: %d are given, and the wrong one would give wrong values: give the one that these numbers have always had",
			redisid.ErrInvalid, len(keys))
	}
	return numbers, nil
}

// keySource returns where the key is: with the tokens', unless numbers have their own.
func (a numberArgs) keySource() (path, variable string) {
	hasOwn := a.KeyFile != "" || os.Getenv("REDISID_NUMBER_KEY") != ""
	tokenFile := os.Getenv("REDISID_TOKEN_KEY_FILE")
	if hasOwn || tokenFile+os.Getenv("REDISID_TOKEN_KEY") == "" {
		return a.KeyFile, "REDISID_NUMBER_KEY"
	}
	return tokenFile, "REDISID_TOKEN_KEY"
}

type encodeNumberCommand struct{ numberArgs }

func (c encodeNumberCommand) Run(s *session) error {
	numbers, err := c.numbers()
	if err != nil {
		return err
	}
	parse := func(text string) (int64, error) {
		value, err := parseID(text)
		if value > numbers.Max() {
			err = fmt.Errorf("%w value %d: numbers of %d digits end at %d, and are for a sequence's values", redisid.ErrInvalid, value, c.Digits, numbers.Max())
		}
		return value, err
	}
	printNumber := s.printText("number")
	return s.answer(c.Values, column{fields: []string{"value", "id"}, parse: parse, nullJSON: `{"number":null}`,
		print: func(_ string, value int64) error {
			text, err := numbers.Encode(value)
			if err != nil {
				return err
			}
			return printNumber(text)
		}})
}

type decodeNumberCommand struct{ numberArgs }

func (c decodeNumberCommand) Run(s *session) error {
	numbers, err := c.numbers()
	if err != nil {
		return err
	}
	return s.answer(c.Values, column{fields: []string{"number"}, parse: numbers.Decode, nullJSON: `{"value":null}`, print: s.printValue})
}
