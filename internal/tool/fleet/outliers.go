package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"gpu_node_exporter/internal/health/profile"
	"gpu_node_exporter/internal/model"
)

// slot is what is compared. Without a position it stands for all the parts of a model.
type slot struct{ field, model, position string }

func slotOf(field string, p profile.Place) slot { return slot{field, p.Model, p.Position} }

func (s slot) anywhere() slot { return slot{field: s.field, model: s.model} }

// compareFacts compares each part with those in the same position, since a design may give one card a narrower slot or a slower port.
func compareFacts(found differences, nodes, peers []node) {
	votes, nodesWith := map[slot]map[string]int{}, map[slot]map[string]int{}
	count := func(counts map[slot]map[string]int, s slot, value string) {
		if counts[s] == nil {
			counts[s] = map[string]int{}
		}
		counts[s][value]++
	}
	for _, n := range peers {
		counted := map[profile.Fact]bool{}
		for _, f := range n.Value.Facts {
			s := slotOf(f.Field, f.Place)
			if count(votes, s, f.Value); s.position != "" {
				count(votes, s.anywhere(), f.Value)
			}
			if f.Device, f.Position = "", ""; !counted[f] {
				counted[f] = true
				count(nodesWith, s.anywhere(), f.Value)
			}
		}
	}
	usualAt := map[slot]string{}
	for s := range votes {
		usualAt[s] = commonest(votes[s], votes[s.anywhere()])
	}
	for _, n := range nodes {
		for _, f := range n.Value.Facts {
			s := slotOf(f.Field, f.Place)
			// Few peers have a part here, as in virtual machines with addresses of their own. Any value that most have somewhere will do.
			if 2*sum(votes[s]) <= len(peers) {
				if s = s.anywhere(); 2*nodesWith[s][f.Value] > len(peers) {
					continue
				}
			}
			if want, known := usualAt[s]; known && want != f.Value {
				found.add(f.Field, want, Outlier{n.Target, f.Device, f.Value})
			}
		}
	}
}

func sum(counts map[string]int) (total int) {
	for _, count := range counts {
		total += count
	}
	return total
}

// commonest settles a tie by the counts elsewhere, and returns "" if those are equal too.
func commonest(counts, elsewhere map[string]int) string {
	order := func(a, b string) int { return cmp.Or(counts[b]-counts[a], elsewhere[b]-elsewhere[a]) }
	values := slices.SortedFunc(maps.Keys(counts), order)
	if len(values) > 1 && order(values[0], values[1]) == 0 {
		return ""
	}
	return values[0]
}

// slowShare is that at which diag warns of a part that is slower than the others in its node.
const slowShare = 0.85

// compareSpeeds goes by the median, which for two nodes is the faster one's.
func compareSpeeds(found differences, nodes, peers []node) {
	speeds := map[slot][]float64{}
	for _, n := range peers {
		for _, speed := range n.Value.Speeds {
			s := slotOf(speed.Test, speed.Place)
			speeds[s], speeds[s.anywhere()] = append(speeds[s], speed.Value), append(speeds[s.anywhere()], speed.Value)
		}
	}
	for _, values := range speeds {
		slices.Sort(values)
	}
	for _, n := range nodes {
		for _, speed := range n.Value.Speeds {
			s := slotOf(speed.Test, speed.Place)
			if len(speeds[s]) < min(2, len(peers)) {
				s = s.anywhere()
			}
			spell := func(value float64) string {
				return model.DiagTest{Test: speed.Test, Unit: speed.Unit, Value: &value}.Quantity()
			}
			if values := speeds[s]; len(values) > 0 && speed.Value < slowShare*values[len(values)/2] {
				found.add("diag_"+speed.Test, spell(values[len(values)/2]), Outlier{n.Target, speed.Device, spell(speed.Value)})
			}
		}
	}
}

// compareCables finds a port whose switch most of that switch's other nodes reach by another port.
// That holds for any design in which nodes are cabled alike, with rails or without.
func compareCables(found differences, nodes []node) {
	type end struct{ guid, position string }
	// Of the nodes on a switch, cabled counts those whose port in a position goes anywhere, and here those whose goes to that switch.
	cabled, here := map[end]int{}, map[end]int{}
	// rails holds the port by which most nodes reach a switch.
	rails := map[string]profile.Place{}
	for _, n := range nodes {
		switches := map[string]bool{}
		for _, c := range n.Value.Cables {
			switches[c.To.GUID] = true
			if here[end{c.To.GUID, c.Position}]++; here[end{c.To.GUID, c.Position}] > here[end{c.To.GUID, rails[c.To.GUID].Position}] {
				rails[c.To.GUID] = c.Place
			}
		}
		for guid := range switches {
			for _, c := range n.Value.Cables {
				cabled[end{guid, c.Position}]++
			}
		}
	}
	for _, n := range nodes {
		for _, c := range n.Value.Cables {
			e := end{c.To.GUID, c.Position}
			if agree, disagree := here[e]-1, cabled[e]-here[e]; disagree > agree {
				value := fmt.Sprintf("%s port %d", cmp.Or(c.To.Name, c.To.GUID), c.To.Port)
				if rail := rails[e.guid]; here[end{e.guid, rail.Position}] > here[e] {
					value += ", the switch of " + rail.Device
				}
				found.add("cable", "its own rail's switch", Outlier{n.Target, c.Device, value})
			}
		}
	}
}
