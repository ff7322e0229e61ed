package main

import (
	"fmt"
	"time"

	"github.com/redisid/redisid/internal/admin"
	"github.com/redisid/redisid/internal/upgrade"
)

type upgradeCommand struct{ dryRun }

func (upgradeCommand) Help() string {
	return "Migrates the names of --prefix, and all sequences, from format 1 to format 2. No host can mint until it ends, " +
		"and hosts of earlier releases can never use them again. If it is cut short, run it again. Afterwards have Redis save a snapshot."
}

func (c upgradeCommand) Run(s *session) error {
	return s.withDeployment(s.URL, func(d *admin.Deployment) error {
		survey, err := d.Upgrader.Survey(s.ctx)
		if err != nil {
			return err
		}
		lead, err := d.Upgrader.Lead(s.ctx, survey)
		if err != nil {
			return err
		}
		if !c.DryRun {
			if err := d.Upgrader.Run(s.ctx, survey); err != nil {
				return fmt.Errorf("%w: hosts may be unable to mint until `redisid upgrade` is run again", err)
			}
		}
		asJSON := map[string]any{
			"states": survey.States, "sequences": survey.Sequences, "in_use": survey.IsInUse,
			"lead_seconds": lead.Seconds(), "other_prefixes": survey.Others, "dry_run": c.DryRun,
		}
		text := c.describe(s.Prefix, survey, lead)
		if len(survey.Others) > 0 {
			text += fmt.Sprintf("\nThe prefixes %q are in format 1: run this with each as --prefix.", survey.Others)
		}
		return s.say(asJSON, "%s", text)
	})
}

func (c upgradeCommand) describe(prefix string, survey *upgrade.Survey, lead time.Duration) string {
	if survey.States+survey.Sequences == 0 {
		return "Nothing of prefix " + prefix + " is in format 1."
	}
	text := fmt.Sprintf("state hashes: %d, sequences: %d\n", survey.States, survey.Sequences)
	if lead > 0 {
		text += fmt.Sprintf("A name is %v ahead of the clock, and in format 2 all are. `redisid repair reset` takes them back, "+
			"unless an epoch was changed.\n", lead)
	}
	switch {
	case !c.DryRun:
		return text + "These are now in format 2. Have Redis save a snapshot."
	case survey.IsInUse:
		return text + "Would upgrade these, and stop the hosts of an earlier release that are using them. Nothing was changed."
	}
	return text + "Would upgrade these. Nothing was changed."
}
