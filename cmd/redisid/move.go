package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/admin"
	"github.com/redisid/redisid/internal/keys"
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
	To          string   `required:"" env:"REDISID_MOVE_TO" placeholder:"URL" help:"The new Redis."`
	Also        []string `placeholder:"PREFIX" sep:"none" help:"Another prefix to move. Can be repeated."`
	Leave       []string `placeholder:"PREFIX" sep:"none" help:"A prefix whose hosts stay on the old Redis. Can be repeated."`
	NoSequences bool     `help:"Leave the sequences alone, as when they belong to hosts that stay."`
	dryRun
}

type moveStep func(*move.Move, context.Context) (move.Summary, error)

// run makes a step for each prefix. The sequences go with the first.
func (c moveTo) run(s *session, m move.Move, step moveStep, says func(move.Summary) string) error {
	prefixes := append([]string{s.Prefix}, c.Also...)
	for _, prefix := range slices.Concat(prefixes, c.Leave) {
		prefix = keys.CleanPrefix(prefix)
		if slices.Contains(m.Named, prefix) {
			return fmt.Errorf("%w prefix %q: it is given twice among --also, --leave and --prefix, which is %q and always moves",
				redisid.ErrInvalid, prefix, s.Prefix)
		}
		m.Named = append(m.Named, prefix)
	}
	each := func(isDry bool) (all move.Summary, err error) {
		for i, prefix := range prefixes {
			m.DryRun, m.IsAlso = isDry, i > 0
			m.NoSequences = c.NoSequences || m.IsAlso
			sum, err := c.runOn(*s, prefix, m, step)
			if err != nil {
				return all, err
			}
			all.Add(sum)
		}
		return all, nil
	}
	if len(prefixes) > 1 && !c.DryRun { // so that a refusal for one leaves all unchanged
		if _, err := each(true); err != nil {
			return err
		}
	}
	sum, err := each(c.DryRun)
	if err != nil {
		return err
	}
	return c.print(s, sum, says(sum))
}

func (c moveTo) runOn(s session, prefix string, m move.Move, step moveStep) (sum move.Summary, err error) {
	s.Prefix = prefix
	err = s.withDeployment(s.URL, func(from *admin.Deployment) error {
		err := s.withDeployment(c.To, func(to *admin.Deployment) (err error) {
			m.From, m.To = from, to
			sum, err = step(&m, s.ctx)
			return err
		})
		if err != nil && m.To == nil {
			return fmt.Errorf("the new Redis: %w", err)
		}
		return err
	})
	return sum, err
}

// retiree names the side that finish retires.
func retiree(sum move.Summary) string {
	if sum.IsCalledOff {
		return "move's new Redis"
	}
	return "old Redis"
}

// mostRows keeps a table from hiding the lines around it.
const mostRows = 20

func (c moveTo) print(s *session, sum move.Summary, outcome string) error {
	var warning string
	if len(sum.InUse) > 0 && !s.JSON {
		warning = fmt.Sprintf("WARNING: hosts have used the %s in the last minute, as for %q. Once it is retired they fail.", retiree(sum), sum.InUse[0])
		fmt.Fprintln(s.out, warning)
		outcome += "\n" + warning
	}
	t := s.grid("SEQUENCE", "ON THE OLD", "NEW GOES ON AFTER")
	for i, r := range sum.Sequences {
		if i < mostRows || s.JSON {
			t.row(map[string]string{"sequence": r.Name, "old": strconv.FormatInt(r.At, 10), "after": strconv.FormatInt(r.After, 10)}, r.Name, r.At, r.After)
		}
	}
	t.end()
	if more := len(sum.Sequences) - mostRows; more > 0 && !s.JSON {
		fmt.Fprintf(s.out, "and %d more, which --json shows\n", more)
	}
	asJSON := map[string]any{
		"names": sum.Names, "sequences": len(sum.Sequences), "days": sum.Days, "ids": sum.IDs,
		"in_use": sum.InUse, "copy": sum.IsCopy, "dry_run": c.DryRun,
	}
	return s.say(asJSON, "names: %d, sequences: %d\n%s", sum.Names, len(sum.Sequences), outcome)
}

type startCommand struct {
	moveTo
	Share int64 `placeholder:"N" help:"How many more values of each sequence the old Redis may give; the new one goes on above them. By default a week of its rate, or less to stay within its maximum or an INT column."`
	Merge bool  `help:"Go ahead though hosts have already minted these names on the new Redis, or the old one has forgotten the move."`
	Copy  bool  `help:"Take the new Redis for a copy of the old one, though that cannot be seen."`
}

func (c startCommand) Validate() error {
	if c.Share < 0 {
		return errors.New("--share must be positive")
	}
	return nil
}

func (c startCommand) Run(s *session) error {
	return c.run(s, move.Move{Share: c.Share, Merge: c.Merge, Copy: c.Copy}, (*move.Move).Start, func(sum move.Summary) (text string) {
		if sum.IsCopy {
			text = "The new Redis is a copy, so the counts that both have are taken once.\n"
		}
		if c.DryRun {
			return text + "The move can start. Nothing was changed."
		}
		return text + "Hosts may now mint on both. Deploy them with the new URL, then run `redisid move finish`."
	})
}

type finishCommand struct {
	moveTo
	Yes bool `help:"Retire it though hosts have used it in the last minute."`
}

func (finishCommand) Help() string {
	return "To call a move off, take the hosts back and run this with the two URLs swapped."
}

func (c finishCommand) Run(s *session) error {
	return c.run(s, move.Move{Confirmed: c.Yes}, (*move.Move).Finish, func(sum move.Summary) string {
		if c.DryRun {
			return fmt.Sprintf("Would retire the %s, and add %d IDs on %d days to the counts. Nothing was changed.", retiree(sum), sum.IDs, sum.Days)
		}
		if len(c.Leave) > 0 {
			return fmt.Sprintf("The %s is retired for all but %q. Added %d IDs on %d days to the counts.", retiree(sum), c.Leave, sum.IDs, sum.Days)
		}
		return fmt.Sprintf("The %s is retired. Added %d IDs on %d days to the counts.", retiree(sum), sum.IDs, sum.Days)
	})
}

type abandonCommand struct {
	Yes bool `required:"" xor:"confirm" help:"Confirm that no host can mint on the other Redis, now or later."`
	Dry bool `required:"" xor:"confirm" name:"dry-run" help:"Say what would be done, and change nothing."`
}

func (abandonCommand) Help() string {
	return "--url is the Redis that is left. The other one's counts are lost. Run it for each --prefix that was moving. If both still have their data, use finish."
}

func (c abandonCommand) Run(s *session) error {
	return s.withDeployment(s.URL, func(deployment *admin.Deployment) error {
		capped, err := (&move.Move{From: deployment, DryRun: c.Dry}).Abandon(s.ctx)
		if err != nil {
			return err
		}
		text := fmt.Sprintf("The move of the prefix %q is over.", s.Prefix)
		if c.Dry {
			text = fmt.Sprintf("Would end the move of the prefix %q. Nothing was changed.", s.Prefix)
		}
		for _, name := range capped[:min(len(capped), mostRows)] {
			text += fmt.Sprintf("\nSequence %q stops at the end of its range until `redisid sequence restore` gives it --after and --max.", name)
		}
		if more := len(capped) - mostRows; more > 0 {
			text += fmt.Sprintf("\nSo do %d more, which --json shows.", more)
		}
		return s.say(map[string]any{"restore": capped, "dry_run": c.Dry}, "%s", text)
	})
}
