package logs

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/cause"
	"gpu_node_exporter/internal/sys/color"
	"gpu_node_exporter/internal/sys/text"
	"gpu_node_exporter/internal/tool/logs/jobline"
)

// Conclusion says what failed first, and what to do. What the evidence does not show is left out.
type Conclusion struct {
	Cause  cause.Cause  `json:"cause"`
	Status model.Status `json:"status"`
	Host   string       `json:"host,omitempty"`
	Device string       `json:"device,omitempty"`
	Ranks  []int        `json:"ranks"`

	Summary string        `json:"summary"`
	Action  action.Action `json:"action,omitempty"`
	// Advice spells the action out, or for an unknown cause says what would tell.
	Advice   string `json:"advice,omitempty"`
	Evidence string `json:"evidence,omitempty"`
}

// explanation is the conclusion that one kind of evidence gives.
type explanation struct {
	Conclusion
	weight jobline.Weight
	at     date
}

var usualStatus = map[cause.Cause]model.Status{
	cause.Hardware: model.StatusCritical, cause.Setup: model.StatusWarning, cause.Application: model.StatusWarning,
	cause.Unknown: model.StatusUnknown, cause.None: model.StatusOK,
}

// Complete gives a conclusion the status and the action of its cause, where it has none, and makes its summary a sentence.
func (c Conclusion) Complete() Conclusion {
	c.Status, c.Ranks = cmp.Or(c.Status, usualStatus[c.Cause]), append([]int{}, c.Ranks...)
	if c.Cause != cause.None {
		c.Action = cmp.Or(c.Action, action.Investigate)
	}
	c.Summary = text.Capitalize(strings.TrimSuffix(c.Summary, ".")) + "."
	return c
}

// conclude takes the heaviest explanation, and of equal ones the first. Any may be nil.
func (s *Summary) conclude(explanations ...*explanation) {
	var best *explanation
	for _, e := range explanations {
		if e != nil && (best == nil || e.weight > best.weight) {
			best = e
		}
	}
	switch {
	case best != nil:
		s.Conclusion, s.failedAt = best.Conclusion, best.at
	case len(s.Errors) > 0:
		s.Conclusion = Conclusion{Cause: cause.Unknown, Summary: "nothing failed in what was read, but not everything could be read", Advice: "The rest of the files would tell."}
	case s.SuspectLines > 0 || s.Uncounted > 0:
		s.Conclusion = Conclusion{Cause: cause.Unknown, Summary: "some lines look like a fault, and are of no known kind", Advice: "Read the lines that are listed below."}
	default:
		s.Conclusion = Conclusion{Cause: cause.None, Summary: "nothing in these files shows a failure"}
	}
	// A kernel log may not name its host, and never names a rank.
	for _, e := range explanations {
		if c := &s.Conclusion; e != nil && e != best && e.Cause == c.Cause && e.weight >= jobline.Setup && e.Host != "" && (c.Host == "" && c.Device != "" || jobline.ShortHost(c.Host) == e.Host) {
			c.Host, c.Ranks = cmp.Or(c.Host, e.Host), model.Union(c.Ranks, e.Ranks)
		}
	}
	s.Conclusion = s.Conclusion.Complete()
}

// Write writes the first lines of a command's text.
func (c Conclusion) Write(out io.Writer, palette color.Palette) {
	fmt.Fprintf(out, "%s %s\n", palette.Paint(color.OfStatus(c.Status), "Cause: "+string(c.Cause)+"."), text.Printable(c.Summary))
	var where []string
	for _, part := range []string{c.Host, c.Device, nameRanks(c.Ranks)} {
		if part != "" {
			where = append(where, part)
		}
	}
	todo := c.Advice
	if c.Action != "" {
		todo = string(c.Action) + ": " + todo
	}
	for _, field := range [][2]string{{"where:", strings.Join(where, ", ")}, {"line:", c.Evidence}, {"do:", strings.TrimSuffix(todo, ": ")}} {
		if field[1] != "" {
			fmt.Fprintf(out, "  %-6s %s\n", field[0], text.Printable(field[1]))
		}
	}
}

// nameRanks gives "rank 3" or "ranks 0-7, 12" for ranks in order.
func nameRanks(ranks []int) string {
	const maxSpans = 16
	var spans []string
	for start := 0; start < len(ranks); {
		end := start
		for end+1 < len(ranks) && ranks[end+1] == ranks[end]+1 {
			end++
		}
		switch {
		case len(spans) == maxSpans:
			return fmt.Sprintf("ranks %s and %d more", strings.Join(spans, ", "), len(ranks)-start)
		case end > start:
			spans = append(spans, fmt.Sprintf("%d-%d", ranks[start], ranks[end]))
		default:
			spans = append(spans, fmt.Sprint(ranks[start]))
		}
		start = end + 1
	}
	switch len(ranks) {
	case 0:
		return ""
	case 1:
		return "rank " + spans[0]
	default:
		return "ranks " + strings.Join(spans, ", ")
	}
}
