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
	return s.eachValue(c.IDs, func(text string) error {
		id, err := redisid.ParseID(text)
		if err != nil {
			return explainNumber(text, err)
		}
		line := append(append(append(s.out.AvailableBuffer(), parts[0]...), text...), parts[1]...)
		line = append(s.Epoch.Time(id).AppendFormat(line, time.RFC3339), parts[2]...)
		_, err = s.out.Write(append(strconv.AppendUint(line, uint64(id.Sequence()), 10), parts[3]...))
		return err
	})
}
