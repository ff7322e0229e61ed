package main

import (
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/admin"
	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/transport"
)

var errUnfit = errors.New("check found a problem")

type checkCommand struct{}

func (checkCommand) Help() string {
	return "Checks each primary as Ping does, and then every name and sequence. Exits with 4 if a check fails, " +
		"and 0 if there are only warnings.\n\nExample:\n\n\tredisid check --url redis://localhost:6379"
}

type status string

const (
	fine    status = "ok"
	warning status = "warn"
	failure status = "FAIL"
)

// finding is the result of one check.
type finding struct {
	Server string `json:"server,omitempty"`
	Check  string `json:"check"`
	Status status `json:"status"`
	Found  string `json:"found"`
	Advice string `json:"advice,omitempty"`
}

func (checkCommand) Run(s *session) error {
	return s.withDeployment(s.URL, func(deployment *admin.Deployment) error {
		servers, err := primaries(server{session: s, deployment: deployment})
		if err != nil {
			return err
		}
		var findings []finding
		for _, server := range servers {
			findings = append(findings, server.examine()...)
		}
		if !slices.ContainsFunc(findings, finding.failed) {
			findings = append(findings, s.examineData(deployment)...)
		}
		for i, f := range findings {
			if err := s.printFinding(f, f.Server != findings[max(i-1, 0)].Server || (i == 0 && f.Server != "")); err != nil {
				return err
			}
		}
		if slices.ContainsFunc(findings, finding.failed) {
			return errUnfit
		}
		return nil
	})
}

func (f finding) failed() bool { return f.Status == failure }

func (s *session) printFinding(f finding, isNewServer bool) error {
	f.Found = inCommandTerms.Replace(f.Found)
	if s.JSON {
		return s.printJSON(f)
	}
	if isNewServer {
		fmt.Fprintln(s.out, f.Server)
	}
	if f.Advice != "" {
		f.Found += fmt.Sprintf("\n%20s%s", "", f.Advice)
	}
	_, err := fmt.Fprintf(s.out, "%-4s  %-12s  %s\n", f.Status, f.Check, f.Found)
	return err
}

// primaries returns the servers to examine. Only a Cluster shows more than one.
func primaries(entry server) (servers []server, err error) {
	if layout := entry.deployment.Layout; !layout.Tagged || layout.Sharded {
		return []server{entry}, nil
	}
	reply, err := entry.deployment.Transport.Do(entry.ctx, flight.Command{Name: "CLUSTER", Args: []any{"SLOTS"}})
	if errs.Lasting(err) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", redisid.ErrUnavailable, err)
	}
	ranges, err := transport.ParseSlots(reply)
	for _, r := range ranges {
		entry.addr, entry.slot = net.JoinHostPort(r.Servers[0].Host, r.Servers[0].Port), r.First
		if !slices.ContainsFunc(servers, func(s server) bool { return s.addr == entry.addr }) {
			servers = append(servers, entry)
		}
	}
	return servers, err
}
