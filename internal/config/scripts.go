package config

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/usertime"
)

// maxSiteChecks is for scripts and for mounts, each of which takes a process.
const maxSiteChecks = 32

type script struct {
	Name          string   `yaml:"name"`
	Command       []string `yaml:"command"`
	Interval      period   `yaml:"interval"`
	Timeout       period   `yaml:"timeout"`
	OneIsCritical bool     `yaml:"one_is_critical"`
}

type period time.Duration

func (p *period) UnmarshalYAML(node *yaml.Node) error {
	d, err := usertime.ParseDuration(node.Value)
	if err != nil || d < 100*time.Millisecond {
		return invalid(node, "a duration such as 30s or 5m, of 100ms or more")
	}
	*p = period(d)
	return nil
}

// scriptName becomes a label.
var scriptName = regexp.MustCompile(`^\w[\w.-]{0,63}$`)

// scriptsOf takes the nodes too, which know their lines.
func scriptsOf(scripts []script, nodes []yaml.Node) (all []model.Script, err error) {
	nodes = slices.DeleteFunc(nodes, func(n yaml.Node) bool { return n.Tag == "!!null" }) // as the library has done with the scripts
	for i, s := range scripts {
		switch node := &nodes[i]; {
		case i == maxSiteChecks:
			return nil, at(node, fmt.Sprintf("there are more than %d scripts", maxSiteChecks))
		case !scriptName.MatchString(s.Name):
			return nil, at(node, "a script needs a name of up to 64 letters, digits, dots, dashes and underscores")
		case slices.ContainsFunc(all, func(other model.Script) bool { return other.Name == s.Name }):
			return nil, at(node, "another script is named "+s.Name)
		case len(s.Command) == 0 || !path.IsAbs(s.Command[0]):
			return nil, at(node, "a script's command must be a list that starts with an absolute path, such as [/usr/local/bin/check, --quick]")
		}
		all = append(all, model.Script{
			Name: s.Name, Command: s.Command, OneIsCritical: s.OneIsCritical,
			Interval: cmp.Or(time.Duration(s.Interval), time.Minute), Timeout: cmp.Or(time.Duration(s.Timeout), 10*time.Second),
		})
	}
	return all, nil
}
