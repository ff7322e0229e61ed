package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/redisid/redisid/internal/admin"
	"github.com/redisid/redisid/internal/move"
)

type moveCommand struct {
	Start   startCommand   `cmd:"" help:"Let hosts mint on both, with no repeat."`
	Finish  finishCommand  `cmd:"" help:"Retire the old Redis, and add its counts to the new one's."`
	Abandon abandonCommand `cmd:"" help:"End a move whose other side is lost for good."`
}

func (moveCommand) Help() string {
	return "--url is the old Redis. Each step can be run again. Have both servers save a snapshot after each.\n\nExample:\n\n" +
		"\tredisid move start --to redis+cluster://new:7000\n" +
		"\t# deploy the hosts with the new URL, at any pace\n" +
		"\tredisid move finish --to redis+cluster://new:7000"
}

type moveTo struct {
	To          string `required:"" env:"REDISID_MOVE_TO" placeholder:"URL" help:"The new Redis."`
	NoSequences bool   `help:"Leave the sequences alone, as when they belong to the hosts of another prefix."`
	dryRun
}

func (c moveTo) run(s *session, m move.Move, step func(*move.Move, context.Context) (move.Summary, error), says func(move.Summary) string) error {
	return s.withDeployment(s.URL, func(from *admin.Deployment) error {
		reached := false
		err := s.withDeployment(c.To, func(to *admin.Deployment) error {
			reached = true
			m.From, m.To, m.DryRun, m.NoSequences = from, to, c.DryRun, c.NoSequences
			sum, err := step(&m, s.ctx)
			if err != nil {
				return err
			}
			t := s.grid("SEQUENCE", "ON THE OLD", "NEW GOES ON AFTER")
			for _, r := range sum.Sequences {
				t.row(map[string]string{"sequence": r.Name, "old": strconv.FormatInt(r.At, 10), "after": strconv.FormatInt(r.After, 10)}, r.Name, r.At, r.After)
			}
			t.end()
			asJSON := map[string]any{"names": sum.Names, "sequences": len(sum.Sequences), "days": sum.Days, "ids": sum.IDs, "in_use": sum.InUse, "dry_run": c.DryRun}
			return s.say(asJSON, "names: %d, sequences: %d\n%s", sum.Names, len(sum.Sequences), says(sum))
		})
		if err != nil && !reached {
			return fmt.Errorf("the new Redis: %w", err)
		}
		return err
	})
}

type startCommand struct {
	moveTo
	Share int64 `placeholder:"N" help:"How many more values of each sequence the old Redis may give; the new one goes on above them. By default a week of its rate, or less to stay within its maximum or an INT column."`
	Merge bool  `help:"Go ahead though hosts have already minted these names on the new Redis, or the old one has forgotten the move."`
}

func (c startCommand) Validate() error {
	if c.Share < 0 {
		return errors.New("--share must be positive")
	}
	return nil
}

func (c startCommand) Run(s *session) error {
	return c.run(s, move.Move{Share: c.Share, Merge: c.Merge}, (*move.Move).Start, func(move.Summary) string {
		if c.DryRun {
			return "The move can start. Nothing was changed."
		}
		return "Hosts may now mint on both. Deploy them with the new URL, then run `redisid move finish`."
	})
}

type finishCommand struct {
	moveTo
	Yes bool `help:"Call a move off though hosts have just minted on its new side."`
}

func (finishCommand) Help() string {
	return "To call a move off, take the hosts back and run this with the two URLs swapped."
}

func (c finishCommand) Run(s *session) error {
	return c.run(s, move.Move{Confirmed: c.Yes}, (*move.Move).Finish, func(sum move.Summary) (text string) {
		if len(sum.InUse) > 0 {
			text = fmt.Sprintf("Hosts have minted on the old Redis in the last minute. Its names of today: %d, such as %q.\n", len(sum.InUse), sum.InUse[0])
		}
		if c.DryRun {
			return text + fmt.Sprintf("Would retire the old Redis, and add %d IDs on %d days to the counts. Nothing was changed.", sum.IDs, sum.Days)
		}
		return text + fmt.Sprintf("The old Redis is retired. Added %d IDs on %d days to the counts.", sum.IDs, sum.Days)
	})
}

type abandonCommand struct {
	Yes bool `required:"" xor:"confirm" help:"Confirm that no host can mint on the other Redis, now or later."`
	Dry bool `required:"" xor:"confirm" name:"dry-run" help:"Say what would be done, and change nothing."`
}

func (abandonCommand) Help() string {
	return "--url is the Redis that is left. The other one's counts are lost. If both still have their data, use finish."
}

func (c abandonCommand) Run(s *session) error {
	return s.withDeployment(s.URL, func(deployment *admin.Deployment) error {
		capped, err := (&move.Move{From: deployment, DryRun: c.Dry}).Abandon(s.ctx)
		if err != nil {
			return err
		}
		text := map[bool]string{false: "The move is over.", true: "Would end the move. Nothing was changed."}[c.Dry]
		for _, name := range capped {
			text += fmt.Sprintf("\nSequence %q stops at the end of its range until `redisid sequence restore` gives it --after and --max.", name)
		}
		return s.say(map[string]any{"restore": capped, "dry_run": c.Dry}, "%s", text)
	})
}
