package flight

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/dumps"
	"gpu_node_exporter/internal/test/harness"
)

type job = map[int]dumps.Dump

// four is a job whose ranks have finished four calls and wait in the fifth, except as given.
func four(except job) job {
	all := job{}
	for rank := range 4 {
		d, given := except[rank]
		if !given {
			d = dumps.AllReduces(4, 6, 4)
		}
		if d.Groups != nil {
			all[rank] = d
		}
	}
	return all
}

// then is a rank that has finished four calls, and goes on with these. The groups "a" and "b" have the ranks 1 and 2, and 2 and 3.
func then(entries ...dumps.Entry) dumps.Dump {
	d := dumps.AllReduces(4, 4, 4)
	d.Groups["a"], d.Groups["b"], d.Entries = []int{1, 2}, []int{2, 3}, append(d.Entries, entries...)
	return d
}

func waits(group string, sequence int, operation string) dumps.Entry {
	return dumps.Entry{Group: group, Sequence: sequence, Operation: operation, Waiting: true}
}

func changed(d dumps.Dump, change func(*dumps.Dump)) dumps.Dump {
	change(&d)
	return d
}

func TestFind(t *testing.T) {
	done := then()
	toAll := func(size int64) dumps.Dump {
		return then(dumps.Entry{Sequence: 5, Operation: "all_to_all", Size: size, Waiting: true})
	}
	for name, c := range map[string]struct {
		job     job
		outcome Outcome
		ranks   []int
	}{
		"all finished":                 {job{0: done, 1: done, 2: done, 3: done}, Finished, nil},
		"all finished, one dump fewer": {job{0: done, 1: done, 3: done}, Incomplete, []int{2}},
		"all joined":                   {four(nil), AllJoined, nil},
		"one has not finished":         {four(job{0: dumps.AllReduces(4, 6, 5), 1: dumps.AllReduces(4, 6, 5), 3: dumps.AllReduces(4, 6, 5)}), AllJoined, []int{2}},
		"one never joined":             {four(job{2: done}), NeverJoined, []int{2}},
		"one never began":              {four(job{2: dumps.AllReduces(4, 0, 0)}), NeverJoined, []int{2}},
		"one has no dump":              {four(job{2: {}}), DumpMissing, []int{2}},
		"an earlier job's dump":        {four(job{2: changed(then(), func(d *dumps.Dump) { d.Earlier = 3600 })}), DumpMissing, []int{2}},
		"a ring that lost the group": {four(job{2: changed(then(dumps.Entry{Group: "b", Sequence: 9}), func(d *dumps.Dump) {
			d.Entries, d.Dropped = d.Entries[4:], 4
		})}), DumpMissing, []int{2}},
		"another size":              {four(job{1: then(dumps.Entry{Sequence: 5, Size: 7, Waiting: true})}), Mismatch, []int{1}},
		"another call":              {four(job{3: then(waits("", 5, "broadcast"))}), Mismatch, []int{3}},
		"half against half":         {four(job{0: then(waits("", 5, "broadcast")), 3: then(waits("", 5, "broadcast"))}), Mismatch, nil},
		"sizes that may differ":     {job{0: toAll(1), 1: toAll(2), 2: toAll(2), 3: toAll(2)}, AllJoined, nil},
		"a wait through two groups": {four(job{1: then(waits("a", 1, "")), 2: then(waits("b", 1, "")), 3: done}), NeverJoined, []int{3}},
		"a wait for a receive":      {four(job{1: then(waits("a", 0, "send 0->1")), 2: done}), NeverJoined, []int{2}},
		"a send and its receive":    {four(job{1: then(waits("a", 0, "send 0->1")), 2: then(waits("a", 0, "recv 1<-0"))}), AllJoined, nil},
		"a batch that has finished": {
			job{0: done, 1: then(waits("a", 0, "send 0->1"), dumps.Entry{Group: "a", Operation: "coalesced"}), 2: done, 3: done}, Finished, nil,
		},
		"a deadlock": {four(job{1: then(waits("a", 1, ""))}), Deadlock, nil},
		"two groups of one name": {job{
			0: changed(then(dumps.Entry{Group: "a", Sequence: 1}), func(d *dumps.Dump) { d.Groups["a"] = []int{0, 3} }),
			3: changed(then(dumps.Entry{Group: "a", Sequence: 1}), func(d *dumps.Dump) { d.Groups["a"] = []int{0, 3} }),
			1: then(dumps.Entry{Group: "a", Sequence: 1}, waits("a", 2, "")), 2: then(dumps.Entry{Group: "a", Sequence: 1}),
		}, NeverJoined, []int{2}},
	} {
		for form, encode := range map[string]func(dumps.Dump) []byte{"pickle": dumps.Pickle, "JSON": dumps.JSON} {
			var all Dumps
			for rank, d := range c.job {
				file, content := fmt.Sprint("rank", rank), encode(d)
				harness.Check(t, all.Add(harness.Must(Read(file, bytes.NewReader(content)))(t)))
				if !IsDump(file, content[:min(len(content), HeadBytes)]) {
					t.Errorf("%s as %s is not taken for a dump", name, form)
				}
			}
			if f := all.Find(); f.Outcome != c.outcome || !slices.Equal(f.Ranks, c.ranks) {
				t.Errorf("%s as %s: got %+v", name, form, f)
			}
		}
	}
}

// PyTorch itself wrote these.
func TestRealDumpsOfGloo(t *testing.T) {
	for dir, want := range map[string]Finding{
		"finished": {Outcome: Finished}, "subgroup-wait": {Outcome: NeverJoined, Ranks: []int{3}}, "timed-out": {Outcome: NeverJoined, Ranks: []int{1}},
	} {
		var all Dumps
		for _, path := range harness.Must(filepath.Glob("../../../../fixtures/jobs/" + dir + "/*"))(t) {
			harness.Check(t, all.Add(harness.Must(Read(path, bytes.NewReader(harness.Must(os.ReadFile(path))(t))))(t)))
		}
		if f := all.Find(); all.Len() != 4 || f.Outcome != want.Outcome || !slices.Equal(f.Ranks, want.Ranks) {
			t.Errorf("%s: got %+v", dir, f)
		}
	}
}

func TestTheFormatOfPyTorch23(t *testing.T) {
	var all Dumps
	for rank, last := range []string{"2", "1"} {
		// This is pickle.dumps in protocol 0, after the mark of protocol 2.
		content := "\x80\x02(Vversion\nV1.4\nVpg_config\n(I0\n(I0\nI1\nldVentries\n((Vpg_id\nI0\nVseq_id\nI" + last + "\nVprofiling_name\nVnccl:all_reduce\nVstate\nV" +
			[]string{"scheduled", "completed"}[rank] + "\ndld."
		harness.Check(t, all.Add(harness.Must(Read(fmt.Sprint(rank), strings.NewReader(content)))(t)))
	}
	if f := all.Find(); f.Outcome != NeverJoined || !slices.Equal(f.Ranks, []int{1}) {
		t.Errorf("got %+v", f)
	}
}

var refused = map[string]string{
	"a call":         "\x80\x02cos\nsystem\n(Vexit 1\ntR.",
	"a cyclic dict":  "\x80\x02}q\x00(Vversion\nV2.10\nVentries\n]h\x00au.",
	"a foreign dict": "\x80\x02}(Vversion\nV1\nu.",
	"foreign JSON":   `{"cause":["none"]}`,
	"deep JSON":      `{"version":"2.10","x":` + strings.Repeat("[", 1<<20),
	"many entries":   `{"version":"2.10","entries":[` + strings.Repeat("{},", 3*maxEntries) + "{}]}",
	"too large":      "\x80\x02" + strings.Repeat("N", MaxMebibytes<<20),
}

func TestWhatIsNotAWholeDumpIsRefused(t *testing.T) {
	for name, content := range refused {
		if _, err := Read("rank0", strings.NewReader(content)); err == nil {
			t.Errorf("%s was read", name)
		}
	}
	for _, whole := range [][]byte{dumps.Pickle(then()), dumps.JSON(then())} {
		for length := range whole {
			if _, err := Read("rank0", bytes.NewReader(whole[:length])); err == nil {
				t.Fatalf("%d of %d bytes were read as a dump", length, len(whole))
			}
		}
		if _, err := Read("dump.pkl", bytes.NewReader(whole)); err == nil {
			t.Error("a dump was read without its rank")
		}
	}
}

func FuzzRead(f *testing.F) {
	sample := then(waits("a", 0, "send 0->1"), waits("b", 1, ""))
	f.Add(dumps.Pickle(sample), dumps.JSON(sample))
	f.Add([]byte(refused["a cyclic dict"]), []byte(refused["a call"]))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		var all Dumps
		for rank, content := range [][]byte{first, second} {
			if trace, err := Read(fmt.Sprint(rank+1), bytes.NewReader(content)); err == nil {
				harness.Check(t, all.Add(trace))
			}
		}
		if all.Len() > 0 {
			if found := all.Find(); strings.ContainsAny(found.Where+found.Calls, "\x1b\n") {
				t.Errorf("got %+v", found)
			}
		}
	})
}
