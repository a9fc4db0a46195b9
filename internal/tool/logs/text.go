package logs

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/sys/color"
	"gpu_node_exporter/internal/sys/text"
)

// maxListedHosts bounds each role's list in the opening.
const maxListedHosts = 20

// group is a heading of the text.
type group string

const (
	causes       group = "Causes, in the order in which they occurred"
	consequences group = "Consequences"
	notices      group = "Messages that healthy machines also log"
)

func (f Fault) group() group {
	switch {
	case f.Follows != nil || f.Kind.FromJob() && f.level == kernlog.Consequence:
		return consequences
	case f.level == kernlog.Notice:
		return notices
	default:
		return causes
	}
}

// WriteText opens with the conclusion, and the hosts if there are several. It lists the causes in order, and then what followed from them.
func (s *Summary) WriteText(w io.Writer) error {
	out, palette := bufio.NewWriter(w), color.For(w)
	s.Conclusion.Write(out, palette)
	// The job's events cover its faults, and know more of whose they are.
	ofKernels := *s
	ofKernels.Faults = slices.DeleteFunc(slices.Clone(s.Faults), func(f Fault) bool { return f.Kind.FromJob() && len(s.JobEvents) > 0 })
	if len(ofKernels.Faults) > 0 || s.readKernelLog && len(s.JobEvents) == 0 {
		fmt.Fprintln(out)
		ofKernels.writeOpening(out, palette)
	}
	for _, g := range []group{causes, consequences, notices} {
		heading := fmt.Sprintf("\n%s:\n", palette.Paint(color.Bold, string(g)))
		for _, f := range ofKernels.Faults {
			if f.group() == g {
				fmt.Fprint(out, heading)
				heading = ""
				f.write(out, palette)
			}
		}
	}
	s.writeJobEvents(out, palette)
	s.writeCaveats(out, palette)
	return out.Flush()
}

func (s *Summary) writeOpening(out io.Writer, palette color.Palette) {
	faults := text.Count(len(s.Faults), "distinct fault")
	switch {
	case s.FoundNothing() && len(s.Errors) > 0:
		fmt.Fprintln(out, palette.Paint(color.Yellow, "Nothing was counted in the files that could be read."))
	case s.FoundNothing() && s.OutsideWindow > 0:
		fmt.Fprintln(out, palette.Paint(color.Green, "No faults found within the times given."))
	case s.FoundNothing():
		fmt.Fprintln(out, palette.Paint(color.Green, "No faults of GPUs, NVSwitches, NICs, PCIe or memory found."))
	case len(s.Faults) == 0:
		fmt.Fprintln(out, palette.Paint(color.Yellow, "Nothing was counted, but that does not prove that the node is healthy."))
	case len(s.Hosts) > 1:
		s.writeHosts(out, palette)
		fmt.Fprintf(out, "\n%s on %s.\n", faults, text.Count(len(s.Hosts), "host"))
	default:
		first := slices.IndexFunc(s.Faults, func(f Fault) bool { return f.group() == causes })
		if first < 0 {
			first = max(0, slices.IndexFunc(s.Faults, func(f Fault) bool { return f.group() == consequences }))
		}
		fmt.Fprintf(out, "%s. First fault: %s\n", faults, s.Faults[first].paintedTitle(palette))
	}
}

func (s *Summary) writeHosts(out io.Writer, palette color.Palette) {
	failed := "Failed too"
	switch s.Hosts[0].Role {
	case Failed:
		failed = "Failed, in an order that the logs do not show"
	case Followed, Minor:
		fmt.Fprintln(out, "No host that the logs name shows a fault of its own.")
	}
	for i, heading := range []string{"Failed first", failed, "Only followed", "Logged nothing serious"} {
		var listed []string
		separator := ", "
		for _, h := range s.Hosts {
			switch {
			case h.Role != roles[i]:
			case h.Role == FailedFirst || h.Role == Failed:
				listed, separator = append(listed, strings.TrimSuffix(fmt.Sprintf("%s, with %s, at %s", h.Name, h.Fault, h.First), ", at ")), "\n  "
			default:
				listed = append(listed, h.Name)
			}
		}
		if more := len(listed) - maxListedHosts; more > 0 {
			listed = append(listed[:maxListedHosts], fmt.Sprintf("and %d more", more))
		}
		if roles[i] == FailedFirst || roles[i] == Failed {
			heading = palette.Paint(color.Red, heading)
		}
		if len(listed) == 1 || len(listed) > 1 && separator == ", " {
			fmt.Fprintf(out, "%s: %s\n", heading, strings.Join(listed, separator))
		} else if len(listed) > 1 {
			fmt.Fprintf(out, "%s:\n  %s\n", heading, strings.Join(listed, separator))
		}
	}
}

func (s *Summary) writeCaveats(out io.Writer, palette color.Palette) {
	if s.SuspectLines > 0 {
		fmt.Fprintf(out, "\nLines that look like a fault and were not counted: %d. For example:\n", s.SuspectLines)
		for _, example := range s.SuspectExamples {
			fmt.Fprintf(out, "  %s: %s\n", example.File, example.Line)
		}
	}
	if s.OutsideWindow > 0 {
		fmt.Fprintf(out, "\n--since and --until left out %s.\n", text.Count(s.OutsideWindow, "fault"))
	}
	if s.Undated > 0 {
		fmt.Fprintf(out, "\n--since and --until could not be applied to %s with no date. dmesg -T and journalctl give dates.\n", text.Count(s.Undated, "fault"))
	}
	if s.Uncounted > 0 {
		fmt.Fprintf(out, "\n%s were not counted: the limits are %d distinct ones, and %d hosts in a file.\n", text.Count(s.Uncounted, "further fault"), MaxFaults, MaxHosts)
	}
	if len(s.Errors) > 0 {
		fmt.Fprintf(out, "\n%s:\n  %s\n", palette.Paint(color.Yellow, "There may be more, since not everything could be read"), strings.Join(s.Errors, "\n  "))
	}
}

func (f Fault) write(out io.Writer, palette color.Palette) {
	fmt.Fprintf(out, "\n  %s\n    when:  %s\n    line:  %s\n", f.paintedTitle(palette), f.when(), f.Example)
	todo, advice, cause := f.Action, f.Advice, f.Follows
	switch {
	case cause == nil:
	case !cause.InLog:
		fmt.Fprintf(out, "    cause: %s, whose own line is not in this log\n", cause.Name)
		todo, advice = cause.Action, cause.Action.Sentence()
	case cause.Host != "":
		fmt.Fprintf(out, "    cause: %s on %s\n", cause.Name, cause.Host)
	default:
		fmt.Fprintf(out, "    cause: %s\n", cause.Name)
	}
	// A consequence needs advice of its own only where it calls for more than its cause does.
	callsForMore := cause != nil && !covers(cause.Action, todo) && f.level > kernlog.Consequence && !f.Kind.FromJob() && (f.Kind == kernlog.Xid || f.Address == "")
	if cause == nil || todo != action.Ignore && (!cause.InLog || callsForMore) {
		fmt.Fprintf(out, "    do:    %s: %s\n", todo, advice)
	}
}

// covers reports whether one action makes another needless.
func covers(done, other action.Action) bool {
	return done == other || done == action.PowerCycle && (other == action.RebootNode || other == action.ResetGPU)
}

func (f Fault) paintedTitle(palette color.Palette) string {
	style := color.Yellow
	switch g := f.group(); {
	case g == notices:
		style = color.Plain
	case g == causes && f.level == kernlog.Failure:
		style = color.Red
	}
	return palette.Paint(style, f.title())
}

func (f Fault) title() string {
	if f.Host == "" {
		return f.titleOnHost()
	}
	return f.Host + ": " + f.titleOnHost()
}

func (f Fault) titleOnHost() string {
	title := f.Name
	if f.Kind != kernlog.Xid && f.Kind != kernlog.SXid {
		title = fmt.Sprintf("%s (%s)", f.Kind, f.Name)
	}
	if device := cmp.Or(f.Address, f.Device); device != "" {
		title += " on " + device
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
