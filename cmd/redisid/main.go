// Command redisid mints, reads and counts IDs, and checks, repairs and moves the Redis behind them.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/store"
)

const about = `Mint, read and count unique 64-bit IDs from Redis.

Examples:

	export REDIS_URL=redis://localhost:6379
	redisid check
	redisid next order -n 3
	redisid inspect 678064255299223553
	redisid count order 2027-01
	redisid list
	redisid sequence create ticket && redisid sequence next ticket
	REDISID_TOKEN_KEY=$(cat key.txt) redisid token encode order 678064255299223553

Exit codes: 0 done, 1 refused or failed, 2 bad usage or input, 3 Redis unavailable, 4 check found a problem.`

const (
	exitFailed = 1 + iota
	exitBadInput
	exitUnavailable
	exitCheck
)

type commands struct {
	settings
	Version kong.VersionFlag `help:"Print the version."`

	Next     nextCommand    `cmd:"" help:"Mint IDs."`
	Inspect  inspectCommand `cmd:"" help:"Show the time and sequence of IDs. Needs no server."`
	Count    countCommand   `cmd:"" help:"Show how many IDs a name handed out."`
	List     listCommand    `cmd:"" help:"Show the names and the sequences."`
	Sequence struct {
		Create  createCommand  `cmd:"" help:"Create a sequence, once."`
		Alter   alterCommand   `cmd:"" help:"Set a sequence's rate or maximum."`
		Next    valuesCommand  `cmd:"" help:"Take values of a sequence."`
		Show    showCommand    `cmd:"" help:"Show a sequence's counter, limits and next skip."`
		Restore restoreCommand `cmd:"" help:"Bring back a sequence that Redis lost, or raise one."`
	} `cmd:"" help:"Work with plain 1, 2, 3 sequences."`
	Token struct {
		Encode encodeCommand `cmd:"" help:"Turn IDs or sequence values into tokens."`
		Decode decodeCommand `cmd:"" help:"Turn tokens back."`
	} `cmd:"" help:"Work with public tokens. Needs no server."`
	Number struct {
		Encode encodeNumberCommand `cmd:"" help:"Turn sequence values into numbers."`
		Decode decodeNumberCommand `cmd:"" help:"Turn numbers back."`
	} `cmd:"" help:"Work with numbers that can be read over the phone. Needs no server."`
	Check  checkCommand `cmd:"" help:"Check that a server is fit to mint on. Leaves nothing behind."`
	Repair struct {
		Reset     resetCommand     `cmd:"" help:"Take back a name that is ahead of the clock, or has a damaged record."`
		Epoch     epochCommand     `cmd:"" help:"Change the epoch of a name that was first used with the wrong one."`
		Retention retentionCommand `cmd:"" help:"Set how long a name's counts are kept."`
		Counts    countsCommand    `cmd:"" help:"Copy every name's days to where eviction cannot reach, and drop expired copies."`
	} `cmd:"" help:"Mend what Redis holds on names."`
	Move    moveCommand    `cmd:"" help:"Take a fleet to another Redis, with no downtime."`
	Upgrade upgradeCommand `cmd:"" help:"Migrate the data of an earlier release, whose hosts are then refused."`
	Script  scriptCommand  `cmd:"" help:"Print the Lua script that mints, for a client in any language. Needs no server."`
}

type dryRun struct {
	DryRun bool `help:"Say what would be done, and change nothing."`
}

// session is what a command runs in.
type session struct {
	settings
	ctx    context.Context
	args   []string
	in     io.Reader
	out    *bufio.Writer
	errOut io.Writer
}

func main() {
	os.Exit(run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

func run(args []string, in io.Reader, out, errOut io.Writer) int {
	var (
		cli      commands
		answered bool // by --help or --version
	)
	build, _ := debug.ReadBuildInfo()
	parser := kong.Must(&cli, kong.Name("redisid"), kong.Description(about), kong.Vars{"version": "redisid " + build.Main.Version},
		kong.Writers(out, errOut), kong.Exit(func(int) { answered = true }), kong.ConfigureHelp(kong.HelpOptions{Compact: true}))
	command, err := parser.Parse(args)
	if answered {
		return 0
	}
	ctx := context.Background()
	if isTerminal(errOut) {
		m := startMeter(errOut)
		defer m.stop()
		ctx = store.WithProgress(ctx, &m.Progress)
		out, errOut = metered{out, m, mayReachTerminal(out)}, metered{errOut, m, true}
	}
	s := &session{settings: cli.settings, ctx: ctx, args: args, in: in, out: bufio.NewWriterSize(out, 64<<10), errOut: errOut}
	if err != nil {
		s.complain(fmt.Errorf("%w (see redisid --help)", err))
		return exitBadInput
	}
	if err = errors.Join(command.Run(s), s.out.Flush()); err == nil {
		return 0
	}
	s.complain(err)
	switch {
	case errors.Is(err, redisid.ErrInvalid), errors.Is(err, redisid.ErrBadToken), errors.Is(err, redisid.ErrBadNumber):
		return exitBadInput
	case errors.Is(err, redisid.ErrUnavailable):
		return exitUnavailable
	case errors.Is(err, errUnfit):
		return exitCheck
	}
	return exitFailed
}

var mayHoldPassword = regexp.MustCompile(`:.*@|password=`)

// The library's advice names its own functions.
var inCommandTerms = strings.NewReplacer("redisid: ", "", "WithEpoch", "--epoch", ", or set Client.Cluster or Client.Sharded", "",
	", or set Client.Cluster", "", ", or use WithLazyConnect", "",
	"call CreateSequence", "run `redisid sequence create`", "call RestoreSequence", "run `redisid sequence restore`",
	"RestoreSequence", "`redisid sequence restore`", "AlterSequence", "`redisid sequence alter`")

func (s *session) complain(err error) {
	text := inCommandTerms.Replace(err.Error())
	for _, arg := range s.args {
		// An argument that is out of place gets quoted back, perhaps cut short.
		start := arg[:min(len(arg), 40)]
		if quoted := strconv.Quote(start); mayHoldPassword.MatchString(arg) && (strings.Contains(text, start) || strings.Contains(text, quoted[1:len(quoted)-1])) {
			text = "a URL is out of place: give it with --url or --to (see redisid --help)"
		}
	}
	fmt.Fprintln(s.errOut, "redisid:", text)
}

// say writes a result as JSON, or as a line of text.
func (s *session) say(asJSON any, format string, args ...any) error {
	if s.JSON {
		return s.printJSON(asJSON)
	}
	_, err := fmt.Fprintf(s.out, format+"\n", args...)
	return err
}

// printJSON writes one line of JSON.
func (s *session) printJSON(value any) error {
	return json.NewEncoder(s.out).Encode(value)
}
