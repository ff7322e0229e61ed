package main

import (
	"time"

	"github.com/redisid/redisid/internal/admin"
	"github.com/redisid/redisid/internal/store"
)

// repairCommand is what all the repairs share.
type repairCommand struct{ dryRun }

type repairOf struct {
	Name string `arg:"" help:"What it numbers, such as order."`
	repairCommand
}

func (c repairCommand) run(s *session, workOut func(*admin.Deployment) (admin.Repair, error)) error {
	return s.withDeployment(s.URL, func(deployment *admin.Deployment) error {
		repair, err := workOut(deployment)
		verb := "would"
		if repair.Apply == nil {
			verb = "nothing to do:"
		} else if !c.DryRun {
			verb, err = "done:", repair.Apply(s.ctx)
		}
		if err != nil {
			return err
		}
		return s.say(map[string]any{"repair": repair.Says, "changed": verb == "done:"}, "%s %s", verb, repair.Says)
	})
}

type countsCommand struct{ repairCommand }

func (countsCommand) Help() string {
	return "Hosts keep these copies by themselves. Run it for the days that Java hosts counted, " +
		"or to free the memory of names that are no longer minted."
}

func (c countsCommand) Run(s *session) error {
	return c.run(s, func(deployment *admin.Deployment) (admin.Repair, error) { return deployment.CopyCounts(s.ctx) })
}

type resetCommand struct{ repairOf }

func (resetCommand) Help() string {
	return "The names that share its state hash go back too: on a single server, all those of the prefix. Hosts can go on minting."
}

func (c resetCommand) Run(s *session) error {
	return c.run(s, func(deployment *admin.Deployment) (admin.Repair, error) { return deployment.Reset(s.ctx, c.Name) })
}

type epochCommand struct {
	repairOf
	Right epoch `arg:"" name:"right-epoch" help:"Such as 2022-01-01+08:00."`
	Yes   bool  `help:"Go ahead though that puts other names ahead of the clock."`
}

func (epochCommand) Help() string {
	return "First stop the hosts that have the wrong epoch. The times of earlier IDs must still be read with the old one."
}

func (c epochCommand) Run(s *session) error {
	return c.run(s, func(deployment *admin.Deployment) (admin.Repair, error) {
		return deployment.SetEpoch(s.ctx, c.Name, store.EpochAt(c.Right.Time(0)), c.Yes)
	})
}

type retentionCommand struct {
	repairOf
	Keep retention `arg:"" help:"30d, 12h or forever."`
}

func (retentionCommand) Help() string {
	return "A name otherwise keeps the longest retention that any host has used, so change the hosts first."
}

func (c retentionCommand) Run(s *session) error {
	return c.run(s, func(deployment *admin.Deployment) (admin.Repair, error) {
		return deployment.SetRetention(s.ctx, c.Name, time.Duration(c.Keep))
	})
}
