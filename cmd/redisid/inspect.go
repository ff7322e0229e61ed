package main

import (
	"strconv"
	"time"

	"github.com/redisid/redisid"
)

type inspectCommand struct {
	IDs []string `arg:"" optional:"" name:"id" help:"Read from standard input, one to a line, if none is given."`
}

func (inspectCommand) Help() string {
	return "Prints each ID, its time and its sequence, with tabs between.\n\nExample:\n\n\tredisid inspect --epoch 2022-01-01+08:00 < ids.txt"
}

func (c inspectCommand) Run(s *session) error {
	parts := [4]string{"", "\t", "\t", "\n"}
	if s.JSON {
		parts = [4]string{`{"id":"`, `","time":"`, `","sequence":`, "}\n"}
	}
	var stamp []byte // of second, which neighbours often share
	second := int64(-1)
	return s.answer(c.IDs, column{fields: numberFields, parse: parseID, nullJSON: `{"id":null,"time":null,"sequence":null}`,
		print: func(text string, value int64) error {
			id := redisid.ID(value)
			if value>>32 != second {
				second, stamp = value>>32, s.Epoch.Time(id).AppendFormat(stamp[:0], time.RFC3339)
			}
			line := append(append(append(s.out.AvailableBuffer(), parts[0]...), text...), parts[1]...)
			line = append(append(line, stamp...), parts[2]...)
			_, err := s.out.Write(append(strconv.AppendUint(line, uint64(id.Sequence()), 10), parts[3]...))
			return err
		}})
}

func parseID(text string) (int64, error) {
	id, err := redisid.ParseID(text)
	return int64(id), err
}
