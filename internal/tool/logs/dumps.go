package logs

import (
	"fmt"

	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/cause"
	"gpu_node_exporter/internal/sys/text"
	"gpu_node_exporter/internal/tool/logs/flight"
	"gpu_node_exporter/internal/tool/logs/jobline"
)

// explainByDumps returns nil if there are none, or if they show nothing wrong. It adds the files of another run to the errors.
func (d *Digest) explainByDumps(s *Summary) *explanation {
	if s.Dumps = d.dumps.Len(); s.Dumps == 0 {
		return nil
	}
	f := d.dumps.Find()
	for _, file := range f.Stale {
		s.Errors = append(s.Errors, text.Printable(file)+" is of another run than most dumps, by its times, and was left out")
	}
	e := &explanation{weight: jobline.Pointer, Conclusion: Conclusion{Cause: cause.Unknown, Ranks: f.Ranks, Evidence: f.Calls}}
	if f.Since.Unix() > 0 {
		e.at = dateOf(f.Since.UTC())
	}
	switch f.Outcome {
	case flight.Finished:
		return nil
	case flight.Incomplete:
		e.weight, e.Ranks, e.Summary = jobline.Unspecific, nil, "no collective waits in the dumps, but they hold no entries"
		e.Advice = "Set TORCH_NCCL_TRACE_BUFFER_SIZE=2000, and give the dumps of all ranks. They are often on each node's own disk."
		if len(f.Ranks) > 0 {
			e.Summary = "no collective waits in the dumps, but there is none of " + nameRanks(f.Ranks)
		}
	case flight.AllJoined:
		e.Summary = fmt.Sprintf("every rank joined %s with the same call, and it did not finish", f.Where)
		e.Advice = "A GPU or the network is the likely cause. Run `gpu_node_exporter job ID`, or add the nodes' kernel logs."
	case flight.DumpMissing:
		e.Summary = fmt.Sprintf("the ranks wait in %s, and there is no dump that covers %s", f.Where, nameRanks(f.Ranks))
		e.Advice = "A rank that was killed leaves no dump, but dumps are also often on each node's own disk. The missing dumps, or those ranks' output, would tell."
	case flight.NeverJoined:
		e.Summary = fmt.Sprintf("%s never joined %s, and waited for no other rank", nameRanks(f.Ranks), f.Where)
		e.Advice = "Its own code or a stuck CUDA call held it up. Its output, its stack (`py-spy dump`) and its host's kernel log would tell which."
	case flight.Deadlock:
		e.weight, e.Cause, e.Action = jobline.TimeLimit, cause.Application, action.RestartApp
		e.Summary, e.Advice = "the ranks wait for each other in different calls, such as "+f.Where, "Make all ranks call the collectives of their groups in the same order."
	case flight.Mismatch:
		e.weight, e.Cause, e.Action = jobline.TimeLimit, cause.Application, action.RestartApp
		e.Summary, e.Advice = "the ranks made different calls in "+f.Where, "Make all ranks call the same collective, with the same shapes and types."
	}
	if f.Outcome == flight.DumpMissing && len(f.Ranks) > s.Dumps {
		e.Ranks = nil // most dumps are missing, which says nothing of their ranks
	}
	e.Host = d.output.places.hostOfAll(e.Ranks)
	return e
}
