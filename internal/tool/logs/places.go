package logs

import (
	"cmp"
	"strconv"
	"strings"

	"gpu_node_exporter/internal/tool/logs/jobline"
)

const (
	// maxPlaces is more than the largest jobs have ranks.
	maxPlaces = 200_000
	// maxRanksPerNode is more than a node has GPUs.
	maxRanksPerNode = 16
)

// places tells which host a rank, a task, a pod or an address is on. The zero value is ready to use.
type places struct {
	// hosts is by a writer that has only one field set.
	hosts map[jobline.Writer]string
	// byRank holds the most that one line has said of each rank, and exits when torchrun saw each end.
	byRank map[int]jobline.Writer
	exits  map[int]date
	// ranks is the size of the largest communicator, which is taken for the whole job, and members holds its hosts.
	ranks   int
	members map[int]string
	// lastTime is that of the entry of torchrun's summary that is being read.
	lastTime date
	// severalPerTask is set if a task starts several ranks, as torchrun does.
	severalPerTask bool
}

func ofTask(task int) jobline.Writer {
	w := jobline.Nobody
	w.Task = task
	return w
}

func ofName(pod, address string) jobline.Writer {
	w := jobline.Nobody
	w.Pod, w.Address = pod, address
	return w
}

func (p *places) learn(l jobline.Line, at date) {
	if p.hosts == nil {
		p.hosts, p.byRank, p.exits, p.members = map[jobline.Writer]string{}, map[int]jobline.Writer{}, map[int]date{}, map[int]string{}
	}
	if len(p.hosts)+len(p.byRank)+len(p.members) >= maxPlaces {
		return
	}
	p.severalPerTask = p.severalPerTask || l.LocalRank != jobline.Unknown
	if l.InSummary && at.precision != undated {
		p.lastTime = at
	}
	if l.Rank != jobline.Unknown {
		known, seen := p.byRank[l.Rank]
		if !seen {
			known = l.Writer
		}
		known.Host, known.Pod, known.Address = cmp.Or(known.Host, l.Host), cmp.Or(known.Pod, l.Pod), cmp.Or(known.Address, l.Address)
		known.Task, known.LocalRank = max(known.Task, l.Task), max(known.LocalRank, l.LocalRank)
		if p.byRank[l.Rank] = known; l.InSummary {
			p.exits[l.Rank] = p.lastTime
		}
	}
	if l.Host != "" {
		p.learnHost(l)
	}
}

func (p *places) learnHost(l jobline.Line) {
	for _, key := range []jobline.Writer{ofTask(l.Task), ofName(l.Pod, ""), ofName("", l.Address)} {
		if key != jobline.Nobody {
			p.hosts[key] = l.Host
		}
	}
	for span := range strings.SplitSeq(l.Tasks, ",") {
		from, to, _ := strings.Cut(span, "-")
		first, err := strconv.Atoi(from)
		for task := first; err == nil && task <= min(number(cmp.Or(to, from)), first+4*maxRanksPerNode); task++ {
			p.hosts[ofTask(task)] = l.Host
		}
	}
	if l.Ranks > p.ranks {
		p.ranks = l.Ranks
		clear(p.members)
	}
	if l.Ranks == p.ranks && l.Ranks > 0 {
		// Two hosts with one rank show that this is not the whole job, but one of several groups of its size.
		if other, seen := p.members[l.RankInGroup]; seen && other != l.Host {
			l.Host = ""
		}
		p.members[l.RankInGroup] = l.Host
	}
}

// hostOf is empty if the output does not tell. A pod or an address stands for a host whose name it does not give.
func (p *places) hostOf(w jobline.Writer) string {
	same, seen := p.byRank[w.Rank]
	if !seen {
		same = jobline.Nobody
	}
	pod, address := cmp.Or(w.Pod, same.Pod), cmp.Or(w.Address, same.Address)
	return cmp.Or(w.Host, same.Host, p.hosts[ofName(pod, "")], p.hosts[ofName("", address)], p.hosts[ofTask(max(w.Task, same.Task))], pod, address, p.members[w.Rank])
}

// ranksPerNode returns the numbers that fit every rank whose place on its node is known.
func (p *places) ranksPerNode() (counts []int) {
	for count := 1; count <= maxRanksPerNode; count++ {
		fits := p.severalPerTask || count == 1
		for rank, w := range p.byRank {
			fits = fits && (w.LocalRank == jobline.Unknown || rank%count == w.LocalRank)
		}
		if fits {
			counts = append(counts, count)
		}
	}
	return counts
}

// hostByCounting places a rank by the number of ranks on each node, if all numbers that fit and give a host give the same.
func (p *places) hostByCounting(rank int, counts []int) (host string) {
	for _, count := range counts {
		candidate := p.hosts[ofTask(rank/count)]
		for neighbor := rank - rank%count; neighbor < rank-rank%count+count && count > 1; neighbor++ {
			candidate = cmp.Or(p.byRank[neighbor].Host, candidate)
		}
		if host != "" && candidate != "" && candidate != host {
			return ""
		}
		host = cmp.Or(host, candidate)
	}
	return host
}

// locator returns hostOf, with counting as the last resort.
func (p *places) locator() func(jobline.Writer) string {
	counts := p.ranksPerNode()
	return func(w jobline.Writer) string {
		if host := p.hostOf(w); host != "" || w.Rank == jobline.Unknown {
			return host
		}
		return p.hostByCounting(w.Rank, counts)
	}
}

// hostOfAll is empty unless all the ranks are known to be on one host.
func (p *places) hostOfAll(ranks []int) (host string) {
	hostOf := p.locator()
	for i, rank := range ranks {
		w := jobline.Nobody
		w.Rank = rank
		if own := hostOf(w); i == 0 {
			host = own
		} else if own != host {
			return ""
		}
	}
	return host
}
