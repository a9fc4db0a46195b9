package fleet

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"gpu_node_exporter/internal/health/profile"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/color"
	"gpu_node_exporter/internal/sys/text"
)

// Diff is the JSON of fleet diff.
type Diff struct {
	Version     int          `json:"version"`
	Status      model.Status `json:"status"`
	Baseline    string       `json:"baseline,omitempty"`
	Kinds       []Kind       `json:"kinds"`
	Differences []Difference `json:"differences"`
	// Unreachable gave no profile, and Incomplete could be compared only in part.
	Unreachable []Problem `json:"unreachable"`
	Incomplete  []Problem `json:"incomplete,omitempty"`

	names Names
}

// Kind is the nodes that are compared with each other.
type Kind struct {
	Name    string   `json:"name"`
	Targets []string `json:"targets"`
	// Notes says what was not compared.
	Notes []string `json:"notes,omitempty"`
}

type Difference struct {
	Kind  string `json:"kind"`
	Field string `json:"field"`
	// Usual is left out if no value is the most common. The outliers are then all the nodes.
	Usual    string    `json:"usual,omitempty"`
	Outliers []Outlier `json:"outliers"`
}

type Outlier struct {
	Target string `json:"target"`
	Device string `json:"device"`
	Value  string `json:"value"`
}

type node = Answer[profile.Profile]

// DiffOf compares each node with those of its kind, or with a baseline if that is not nil.
func DiffOf(answers []Answer[profile.Profile], baseline *Answer[profile.Profile], names Names) *Diff {
	d := &Diff{Version: version, Status: model.StatusOK, Kinds: []Kind{}, Differences: []Difference{}, Unreachable: []Problem{}, names: names}
	var answered []node
	for _, a := range answers {
		if a.Err != nil {
			d.Unreachable = append(d.Unreachable, Problem{a.Target, a.Err.Error()})
		} else {
			answered = append(answered, a)
		}
	}
	if baseline != nil {
		d.Baseline = baseline.Target
		d.noteErrors(*baseline)
		d.compare(nameOfKind([]node{*baseline}), answered, []node{*baseline})
	} else {
		kinds := kindsOf(answered)
		for _, key := range byCount(kinds) {
			d.compare(nameOfKind(kinds[key]), kinds[key], kinds[key])
		}
	}
	switch nothingCompared := baseline == nil && len(d.Kinds) == len(answered); {
	case len(d.Differences) > 0:
		d.Status = model.StatusWarning
	case len(d.Unreachable)+len(d.Incomplete) > 0 || nothingCompared:
		d.Status = model.StatusUnknown
	}
	return d
}

// kindsOf puts a node that shows no GPU with the largest kind of its machine, since it may have lost them all.
func kindsOf(nodes []node) map[string][]node {
	kinds := map[string][]node{}
	keyOf := func(n node) string { return n.Value.Machine + " " + n.Value.GPUType }
	for _, n := range nodes {
		kinds[keyOf(n)] = append(kinds[keyOf(n)], n)
	}
	largestFirst := byCount(kinds)
	for at, key := range largestFirst {
		if own := kinds[key][0].Value; own.GPUType == "" {
			if i := slices.IndexFunc(largestFirst[:at], func(other string) bool { return strings.HasPrefix(other, key) }); i >= 0 {
				kinds[largestFirst[i]] = append(kinds[largestFirst[i]], kinds[key]...)
				delete(kinds, key)
			}
		}
	}
	return kinds
}

func nameOfKind(nodes []node) string {
	var gpus string
	for _, n := range nodes {
		gpus = cmp.Or(gpus, n.Value.GPUModel)
	}
	name := cmp.Or(gpus, nodes[0].Value.GPUType, "no GPU")
	if machine := nodes[0].Value.Machine; machine != "" {
		name += " in " + machine
	}
	return name
}

// compare takes the usual values from the peers, which are the nodes themselves or a baseline.
func (d *Diff) compare(name string, nodes, peers []node) {
	if len(nodes) == 0 {
		return
	}
	kind := Kind{Name: name}
	for _, n := range nodes {
		kind.Targets = append(kind.Targets, n.Target)
	}
	if d.Baseline == "" && len(nodes) == 1 {
		kind.Notes = []string{"It is the only node of its kind, so it was not compared."}
		d.Kinds = append(d.Kinds, kind)
		return
	}
	d.noteGaps(&kind, nodes, peers)
	found := differences{}
	compareFacts(found, nodes, peers)
	compareSpeeds(found, nodes, peers)
	compareCables(found, nodes)
	for _, key := range slices.SortedFunc(maps.Keys(found), func(a, b usual) int { return cmp.Or(cmp.Compare(a.field, b.field), cmp.Compare(a.value, b.value)) }) {
		d.Differences = append(d.Differences, Difference{name, key.field, key.value, found[key]})
	}
	d.Kinds = append(d.Kinds, kind)
}

type usual struct{ field, value string }

type differences map[usual][]Outlier

func (d differences) add(field, usualValue string, o Outlier) {
	key := usual{field, usualValue}
	d[key] = append(d[key], o)
}

func (d *Diff) noteErrors(n node) bool {
	if len(n.Value.Errors) > 0 {
		d.Incomplete = append(d.Incomplete, Problem{n.Target, text.List(n.Value.Errors, 3)})
	}
	return len(n.Value.Errors) > 0
}

// noteGaps keeps a node that could not read something from passing for one that is like the others.
func (d *Diff) noteGaps(kind *Kind, nodes, peers []node) {
	wanted := fieldsOf(peers...)
	var noSpeeds, noCables []string
	for _, n := range nodes {
		own := fieldsOf(n)
		if missing := slices.DeleteFunc(slices.Clone(wanted), func(f string) bool { return slices.Contains(own, f) }); !d.noteErrors(n) && len(missing) > 0 {
			d.Incomplete = append(d.Incomplete, Problem{n.Target, "it did not give " + strings.Join(missing, ", ")})
		}
		if len(n.Value.Speeds) == 0 {
			noSpeeds = append(noSpeeds, n.Target)
		}
		if len(n.Value.Cables) == 0 && slices.Contains(own, "rdma_rate") {
			noCables = append(noCables, n.Target)
		}
	}
	if len(noSpeeds) > 0 {
		kind.Notes = append(kind.Notes, "No speeds of diag are known of "+d.names.list(noSpeeds)+".")
	} else if !slices.ContainsFunc(peers, func(n node) bool { return len(n.Value.Speeds) > 0 }) {
		kind.Notes = append(kind.Notes, "The baseline has no speeds of diag.")
	}
	if len(noCables) > 0 {
		kind.Notes = append(kind.Notes, "No switch ports are known of "+d.names.list(noCables)+". They need InfiniBand and serve --rdma.far-end.")
	}
	if !slices.Contains(wanted, "acs") {
		kind.Notes = append(kind.Notes, "ACS could not be read.")
	}
}

func fieldsOf(nodes ...node) []string {
	fields := map[string]bool{}
	for _, n := range nodes {
		for _, f := range n.Value.Facts {
			fields[f.Field] = true
		}
	}
	return slices.Sorted(maps.Keys(fields))
}

func (d *Diff) WriteText(w io.Writer) error {
	out, palette := color.NewTable(w, 0), color.For(w)
	total, odd := len(d.Unreachable), map[string]bool{}
	for _, kind := range d.Kinds {
		total += len(kind.Targets)
	}
	for _, difference := range d.Differences {
		for _, o := range difference.Outliers {
			odd[o.Target] = true
		}
	}
	fmt.Fprintf(out, "%s differences on %d of %s, compared with %s\n", palette.Paint(color.OfStatus(d.Status), strings.ToUpper(string(d.Status))+":"),
		len(odd), text.Count(total, "node"), cmp.Or(d.Baseline, "the others of their kind"))
	for _, kind := range d.Kinds {
		fmt.Fprintf(out, "\n%s %s\n", palette.Paint(color.Bold, kind.Name+":"), d.names.list(kind.Targets))
		heading := "  FIELD\tUSUAL\tFOUND\tNODES\tDEVICES\n"
		for _, difference := range d.Differences {
			if difference.Kind == kind.Name {
				fmt.Fprint(out, heading)
				d.writeRows(out, difference)
				heading = ""
			}
		}
		for _, note := range kind.Notes {
			fmt.Fprintf(out, "  %s\n", note)
		}
	}
	d.names.writeProblems(out, palette, slices.Concat(d.Unreachable, d.Incomplete))
	return out.Flush()
}

// writeRows gives one row to the nodes that have the same value on the same devices.
func (d *Diff) writeRows(out io.Writer, difference Difference) {
	var order []Outlier
	devices, targets := map[Outlier][]string{}, map[string][]string{}
	for _, o := range difference.Outliers {
		key := Outlier{Target: o.Target, Value: o.Value}
		if devices[key] == nil {
			order = append(order, key)
		}
		devices[key] = append(devices[key], o.Device)
	}
	for _, key := range order {
		row := key.Value + "\t" + text.List(devices[key], 2)
		targets[row] = append(targets[row], key.Target)
	}
	for _, row := range byCount(targets) {
		value, where, _ := strings.Cut(row, "\t")
		fmt.Fprintf(out, "  %s\t%s\t%s\t%s\t%s\n", difference.Field, cmp.Or(difference.Usual, "(a tie)"), value, d.names.list(targets[row]), cmp.Or(where, "node"))
	}
}
