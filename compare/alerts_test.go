package compare_test

import (
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid/internal/redistest"
)

func TestAlertsFire(t *testing.T) {
	t.Parallel()
	out, err := exec.Command(redistest.Need(t, "promtool"), "test", "rules", "prom/alerts_test.yml").CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func TestAlertsNameExportedSeries(t *testing.T) {
	t.Parallel()
	rules, err := os.ReadFile("prom/alerts.yml")
	require.NoError(t, err)
	selectors := regexp.MustCompile(`(redisid_\w+)(?:\{(\w+)=~?"([^"]+)"\})?`).FindAllStringSubmatch(string(rules), -1)
	require.NotEmpty(t, selectors)
	for name, open := range recipes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := prometheus.NewRegistry()
			g := open(t, redistest.Start(t).URL(), r)
			var exported string
			redistest.Await(t, "a round trip and demand to show", func() bool {
				_, err := g.Buffer("order").Next(ctx)
				require.NoError(t, err)
				exported = strings.Join(slices.Collect(maps.Keys(scrape(t, r))), "\n")
				return strings.Contains(exported, `outcome="ok"`) && strings.Contains(exported, "stock_lasts")
			})
			for _, s := range selectors {
				metric, label, values := s[1], s[2], s[3]
				assert.Regexp(t, `(?m)^`+metric+`\b`, exported)
				for value := range strings.FieldsFuncSeq(values, func(r rune) bool { return r == '|' }) {
					assert.Regexp(t, metric+`\{.*`+label+`="`+value+`"`, exported)
				}
			}
		})
	}
}
