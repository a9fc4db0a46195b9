package logs

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/model/xid"
	"gpu_node_exporter/internal/sys/text"
)

// Summary is the JSON of logs.
type Summary struct {
	Version int `json:"version"`
	// Faults is in the order in which they first came.
	Faults []Fault `json:"faults"`
	// Uncounted is how many faults came after MaxFaults distinct ones.
	Uncounted uint64   `json:"uncounted,omitempty"`
	Errors    []string `json:"errors,omitempty"`
}

// Fault is all occurrences of one fault of one device.
type Fault struct {
	Kind    kernlog.Kind  `json:"kind"`
	Address string        `json:"pci_address,omitempty"`
	Code    *int          `json:"code,omitempty"`
	Count   uint64        `json:"count"`
	Name    string        `json:"name"`
	Class   xid.Class     `json:"class,omitempty"`
	Action  action.Action `json:"action"`
	// First and Last are spelt as the log spells them.
	First   string `json:"first,omitempty"`
	Last    string `json:"last,omitempty"`
	Example string `json:"example"`
	// Follows is the fault of the same device that this one follows from.
	Follows *Cause `json:"follows,omitempty"`
}

// Cause names a fault, which the log may not hold.
type Cause struct {
	Kind   kernlog.Kind  `json:"kind"`
	Code   int           `json:"code,omitempty"`
	Name   string        `json:"name"`
	Action action.Action `json:"action"`
	InLog  bool          `json:"in_log"`
}

// Summary orders the faults and tells causes from consequences.
func (d *Digest) Summary() *Summary {
	order := slices.Clone(d.order)
	if d.sources > 1 && !slices.ContainsFunc(order, func(t *tally) bool { return t.first.when == "" }) {
		withYear := !slices.ContainsFunc(order, func(t *tally) bool { return !t.first.hasYear() })
		slices.SortStableFunc(order, func(a, b *tally) int { return a.first.date(withYear).Compare(b.first.date(withYear)) })
	}
	byDevice := map[string][]*tally{}
	for _, t := range order {
		byDevice[t.Address] = append(byDevice[t.Address], t)
	}
	s := &Summary{Version: 1, Faults: []Fault{}, Uncounted: d.dropped, Errors: d.errors}
	for _, t := range order {
		f := Fault{Kind: t.Kind, Address: t.Address, Count: t.count, Name: t.Name(), Action: t.action, First: t.first.String(), Last: t.last.String(), Example: t.example}
		if t.Kind.HasCode() {
			f.Code = &t.Code
		}
		if t.Kind == kernlog.Xid {
			f.Class = xid.Lookup(t.Code).Class
		}
		if cause := causeOf(t, byDevice[t.Address]); cause != nil {
			f.Follows = &Cause{Kind: cause.Kind, Code: cause.Code, Name: cause.Name(), Action: cause.action, InLog: cause.count > 0}
		}
		s.Faults = append(s.Faults, f)
	}
	return s
}

// WriteText lists the causes in order, and then what followed from them.
func (s *Summary) WriteText(w io.Writer) error {
	out := bufio.NewWriter(w)
	if len(s.Faults) == 0 {
		fmt.Fprintln(out, "No faults of GPUs, NVSwitches, NICs or PCIe found.")
		return out.Flush()
	}
	fmt.Fprintf(out, "%s. First came: %s\n", text.Count(len(s.Faults), "distinct fault"), s.Faults[0].title())
	s.writeGroup(out, "Causes, in the order in which they came", false)
	s.writeGroup(out, "What followed from a cause", true)
	if s.Uncounted > 0 {
		fmt.Fprintf(out, "\n%s went uncounted: the limit is %d distinct ones.\n", text.Count(s.Uncounted, "further fault"), MaxFaults)
	}
	if len(s.Errors) > 0 {
		fmt.Fprintf(out, "\nThis is not all, since not everything could be read:\n  %s\n", strings.Join(s.Errors, "\n  "))
	}
	return out.Flush()
}

func (s *Summary) writeGroup(out io.Writer, heading string, follows bool) {
	for _, f := range s.Faults {
		if (f.Follows != nil) != follows {
			continue
		}
		if heading != "" {
			fmt.Fprintf(out, "\n%s:\n", heading)
			heading = ""
		}
		fmt.Fprintf(out, "\n  %s\n    when:  %s\n    line:  %s\n", f.title(), f.when(), f.Example)
		todo := f.Action
		switch {
		case !follows:
		case f.Follows.InLog:
			fmt.Fprintf(out, "    cause: %s\n", f.Follows.Name)
		default:
			fmt.Fprintf(out, "    cause: %s, whose own line is not in this log\n", f.Follows.Name)
			todo = f.Follows.Action
		}
		if !follows || todo != action.Ignore && (!f.Follows.InLog || f.Kind == kernlog.Xid && todo != f.Follows.Action) {
			fmt.Fprintf(out, "    do:    %s: %s\n", todo, todo.Sentence())
		}
	}
}

func (f Fault) title() string {
	title := f.Name
	if !f.Kind.HasCode() {
		title = fmt.Sprintf("%s (%s)", f.Kind, f.Name)
	}
	if f.Address != "" {
		title += " on " + f.Address
	}
	return title
}

func (f Fault) when() string {
	times := text.Count(f.Count, "time")
	switch f.First {
	case "":
		return times + "; the log has no times"
	case f.Last:
		return times + ", at " + f.First
	default:
		return times + ", from " + f.First + " to " + f.Last
	}
}
