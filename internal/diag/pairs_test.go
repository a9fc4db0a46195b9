package diag

import (
	"fmt"
	"strings"
	"testing"

	"gpu_node_exporter/internal/model"
)

var copies = test{name: model.TestPeerCopy, unit: unitBandwidth}

func passed(value float64) outcome {
	return outcome{status: model.TestPassed, value: value, peerGroup: "like"}
}

func TestJudgeSpeeds(t *testing.T) {
	change := func(o outcome, edit func(*outcome)) outcome { edit(&o); return o }
	for name, c := range map[string]struct {
		measured []outcome
		want     string
	}{
		"the usual spread":        {[]outcome{passed(100), passed(93), passed(104), passed(90)}, "pass pass pass pass"},
		"at the thresholds":       {[]outcome{passed(100), passed(100), passed(85), passed(84), passed(70), passed(69)}, "pass pass pass warn warn fail"},
		"half are slow":           {[]outcome{passed(50), passed(50), passed(100), passed(100)}, "fail fail pass pass"},
		"one of eight is fast":    {[]outcome{passed(200), passed(100), passed(100), passed(100), passed(100), passed(100), passed(100), passed(100)}, strings.TrimSpace(strings.Repeat("pass ", 8))},
		"unlike parts":            {[]outcome{passed(100), change(passed(10), func(o *outcome) { o.peerGroup = "other" })}, "pass pass"},
		"parts that have no like": {[]outcome{{status: model.TestPassed, value: 100}, {status: model.TestPassed, value: 10}}, "pass pass"},
		"our own trouble":         {[]outcome{passed(100), change(passed(10), func(o *outcome) { o.caveat, o.minimum = "in use", 50 })}, "pass warn"},
		"nothing measured":        {[]outcome{passed(100), change(skipped("no memory"), func(o *outcome) { o.peerGroup, o.minimum = "like", 50 })}, "pass skip"},
		"far under the rating":    {[]outcome{change(passed(10), func(o *outcome) { o.rating = 100 })}, "warn"},
		"a minimum for a rating":  {[]outcome{change(passed(10), func(o *outcome) { o.rating, o.minimum = 100, 9 })}, "pass"},
		"under half the capacity": {[]outcome{change(passed(49), func(o *outcome) { o.capacity = 100 })}, "warn"},
	} {
		var got []string
		for _, o := range rateSpeeds(copies, c.measured) {
			got = append(got, string(o.status))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: %s", name, got)
		}
	}
}

// In a matrix, a row sends and a column receives: "." is healthy, "s" slow, "w" wrong data, "e" an error in mid-work, and "-" not measured.
func TestBlame(t *testing.T) {
	for name, c := range map[string]struct{ matrix, want string }{
		"all sound":                   {"-... .-.. ..-. ...-", "pass pass pass pass"},
		"one is slow":                 {"-s.. s-ss .s-. .s.-", "pass fail pass pass"},
		"one receives slowly":         {"-s.. .-.. .s-. .s.-", "pass fail pass pass"},
		"two are slow":                {"-ss.. s-sss ss-ss .ss-. .ss.-", "pass fail fail pass pass"},
		"one corrupts now and then":   {"-... w-w. ..-. ...-", "pass fail pass pass"},
		"one slow way":                {"-s.. s-.. ..-. ...-", "warn warn pass pass"},
		"one way that corrupts":       {"-w.. .-.. ..-. ...-", "fail fail pass pass"},
		"two with no third to ask":    {"-s .-", "fail fail"},
		"errors follow one":           {"-.. e-e ..-", "pass fail pass"},
		"an error follows neither":    {"-e. .-. ..-", "skip skip pass"},
		"all corrupt":                 {"-ww w-w ww-", "fail fail fail"},
		"their only partner is wrong": {"--w --w ---", "skip skip fail"},
	} {
		var pairs []pair
		rows := strings.Fields(c.matrix)
		for from, cells := range rows {
			for to, cell := range cells {
				if o, measured := map[rune]outcome{'.': passed(100), 's': passed(50), 'w': {status: model.TestFailed}, 'e': {status: model.TestFailed, aborted: true}}[cell]; measured {
					pairs = append(pairs, pair{fmt.Sprint(from), fmt.Sprint(to), o})
				}
			}
		}
		var got []string
		for device := range rows {
			got = append(got, string(resultOf(ratePairs(copies, pairs), fmt.Sprint(device)).status))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: %s", name, got)
		}
	}
}
