package main

import (
	"fmt"

	"github.com/redisid/redisid/internal/admin"
)

type upgradeCommand struct{ dryRun }

func (upgradeCommand) Help() string {
	return "Migrates the names of --prefix, and all sequences, from format 1 to format 2. No host can mint until it ends, " +
		"and hosts of earlier releases never again. If it is cut short, run it again. Afterwards have Redis save a snapshot."
}

func (c upgradeCommand) Run(s *session) error {
	return s.withDeployment(s.URL, func(d *admin.Deployment) error {
		survey, err := d.Upgrader.Survey(s.ctx)
		if err != nil {
			return err
		}
		what := fmt.Sprintf("state hashes: %d, sequences: %d", survey.States, survey.Sequences)
		var text string
		switch {
		case survey.States+survey.Sequences == 0:
			text = "Nothing of prefix " + s.Prefix + " is in format 1."
		case c.DryRun && survey.IsInUse:
			text = what + "\nWould upgrade these, and stop the hosts of an earlier release that are using them. Nothing was changed."
		case c.DryRun:
			text = what + "\nWould upgrade these. Nothing was changed."
		default:
			text = what + "\nThese are now in format 2. Have Redis save a snapshot."
			err = d.Upgrader.Run(s.ctx, survey)
		}
		if err != nil {
			return fmt.Errorf("%w: no host can mint until `redisid upgrade` is run again", err)
		}
		asJSON := map[string]any{"states": survey.States, "sequences": survey.Sequences, "in_use": survey.IsInUse, "dry_run": c.DryRun}
		return s.say(asJSON, "%s", text)
	})
}
