package config

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	prometheus "github.com/prometheus/common/model"
	"go.yaml.in/yaml/v3"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/checks"
	"gpu_node_exporter/internal/health/history"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/usertime"
)

const maxRepeatCount, maxXid = 20, 9999

func at(node *yaml.Node, message string) error { return fmt.Errorf("line %d: %s", node.Line, message) }

func invalid(node *yaml.Node, want string) error {
	return at(node, fmt.Sprintf("%.60q is not %s", node.Value, want))
}

// wholeNumber takes one in quotes too, as a template may write it.
func wholeNumber[T ~int](node *yaml.Node, into *T, least, most int) error {
	n, err := strconv.Atoi(node.Value)
	if err != nil || n < least || n > most {
		return invalid(node, fmt.Sprintf("a whole number from %d to %d", least, most))
	}
	*into = T(n)
	return nil
}

type version int

func (v *version) UnmarshalYAML(node *yaml.Node) error {
	if n, err := strconv.Atoi(node.Value); err == nil && n > Version {
		return at(node, fmt.Sprintf("version %d is from a newer release; this one reads up to %d", n, Version))
	}
	return wholeNumber(node, v, 1, Version)
}

type count int

func (c *count) UnmarshalYAML(node *yaml.Node) error { return wholeNumber(node, c, 0, 10000) }

type repeatCount int

func (c *repeatCount) UnmarshalYAML(node *yaml.Node) error {
	return wholeNumber(node, c, 1, maxRepeatCount)
}

type quantity float64

func (q *quantity) UnmarshalYAML(node *yaml.Node) error {
	value, err := strconv.ParseFloat(node.Value, 64)
	if err != nil || !(value >= 0) || math.IsInf(value*1e12, 0) {
		return invalid(node, "a number, without a unit, that is not negative")
	}
	*q = quantity(value)
	return nil
}

type window time.Duration

func (w *window) UnmarshalYAML(node *yaml.Node) error {
	d, err := usertime.ParseDuration(node.Value)
	if err != nil || d <= 0 || d > history.MaxRepeatsWithin {
		return invalid(node, "a duration such as 30d or 12h, of up to "+prometheus.Duration(history.MaxRepeatsWithin).String())
	}
	*w = window(d)
	return nil
}

// shellStars is a plain name with stars in it, such as mlx5_* or *H100*. Nobody means those to repeat the character before them.
var shellStars = regexp.MustCompile(`^[\w* -]*$`)

// pattern must match a whole name, so that mlx5_1 is not mlx5_10.
type pattern struct{ expression *regexp.Regexp }

func (p *pattern) UnmarshalYAML(node *yaml.Node) (err error) {
	if node.Kind != yaml.ScalarNode || node.Value == "" {
		return invalid(node, "a regular expression in quotes")
	}
	expression := node.Value
	if shellStars.MatchString(expression) {
		expression = strings.ReplaceAll(expression, "*", ".*")
	}
	if _, err = regexp.Compile(expression); err == nil {
		p.expression, err = regexp.Compile("^(?:" + expression + ")$")
	}
	if err != nil {
		return at(node, err.Error())
	}
	return nil
}

func (p pattern) orAll() *regexp.Regexp {
	if p.expression == nil {
		return regexp.MustCompile(".*")
	}
	return p.expression
}

func checkName(node *yaml.Node) error {
	if !checks.All.Has(node.Value) {
		return invalid(node, "a check; the runbook lists them")
	}
	return nil
}

// mapping decodes one whose values are all scalars. The library has refused a key that comes twice.
func mapping(node *yaml.Node, each func(key, value *yaml.Node) error) error {
	var values map[string]yaml.Node
	if err := node.Decode(&values); err != nil {
		return err
	}
	for _, key := range slices.SortedFunc(maps.Keys(values), func(a, b string) int { return values[a].Line - values[b].Line }) {
		value := values[key]
		if value.Alias != nil {
			value = *value.Alias
		}
		name := &yaml.Node{Value: key, Line: values[key].Line}
		if value.Kind != yaml.ScalarNode {
			return at(name, fmt.Sprintf("%.60q takes a single value", key))
		}
		if value.Tag == "!!null" {
			value.Value = ""
		}
		if err := each(name, &value); err != nil {
			return err
		}
	}
	return nil
}

type checkSeverities map[string]model.Severity

func (c *checkSeverities) UnmarshalYAML(node *yaml.Node) error {
	*c = checkSeverities{}
	return mapping(node, func(key, value *yaml.Node) error {
		severity, err := severityOf(value)
		(*c)[key.Value] = severity
		return cmp.Or(err, checkName(key))
	})
}

func severityOf(node *yaml.Node) (model.Severity, error) {
	severity := model.Severity(strings.ToLower(node.Value))
	if severity.Rank() < 0 && severity != health.Ignore {
		return "", invalid(node, "one of critical, warning, advice and ignore")
	}
	return severity, nil
}

type xids map[int]model.Severity

func (x *xids) UnmarshalYAML(node *yaml.Node) error {
	*x = xids{}
	return mapping(node, func(key, value *yaml.Node) (err error) {
		var code int
		if err := wholeNumber(key, &code, 1, maxXid); err != nil {
			return err
		}
		(*x)[code], err = severityOf(value)
		return err
	})
}

type acceptance health.Acceptance

func (a *acceptance) UnmarshalYAML(node *yaml.Node) error {
	err := mapping(node, func(key, value *yaml.Node) (err error) {
		switch key.Value {
		case "check":
			a.Check, err = value.Value, checkName(value)
		case "device":
			// An empty one, as a template may leave it, would accept the fault of every part.
			if a.Device = value.Value; a.Device == "" {
				err = at(value, "device is empty; leave it out to mean every part")
			}
		case "reason":
			a.Reason = value.Value
		case "until":
			a.Until, err = date(value)
		default:
			err = at(key, fmt.Sprintf("unknown key %.60q", key.Value))
		}
		return err
	})
	if err == nil && a.Check == "" {
		return at(node, "this entry names no check")
	}
	return err
}

// date also takes the midnight that a trip through another YAML library makes of one.
func date(node *yaml.Node) (time.Time, error) {
	day, err := time.Parse(time.DateOnly, strings.TrimSuffix(node.Value, "T00:00:00Z"))
	if err != nil {
		return day, invalid(node, "a date such as 2027-03-01")
	}
	return day, nil
}
