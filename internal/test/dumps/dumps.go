// Package dumps makes Flight Recorder dumps in the form that PyTorch 2.9 gives those of NCCL.
package dumps

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	ogorek "github.com/kisielk/og-rek"
)

// Entry is one call. By default it is a finished all-reduce of the default group.
type Entry struct {
	Group     string
	Sequence  int
	Operation string
	Size      int64
	Waiting   bool
}

// Dump is one rank's. Groups has each group's ranks, and Dropped is how many entries the ring has lost.
type Dump struct {
	Groups  map[string][]int
	Entries []Entry
	Dropped int
	// Earlier moves all its times back by that many seconds.
	Earlier int64
}

// AllReduces is a rank that has made calls 1 to last in a job of some size, of which those up to finished have finished.
func AllReduces(ranks, last, finished int) Dump {
	d := Dump{Groups: map[string][]int{"0": make([]int, ranks)}}
	for rank := range ranks {
		d.Groups["0"][rank] = rank
	}
	for sequence := 1; sequence <= last; sequence++ {
		d.Entries = append(d.Entries, Entry{Sequence: sequence, Waiting: sequence > finished})
	}
	return d
}

// object is a Python dict or a JSON object.
type object = map[string]any

func (d Dump) object() object {
	groups, entries := object{}, []object{}
	for name, ranks := range d.Groups {
		groups[name] = object{"name": name, "desc": "", "ranks": strings.ReplaceAll(fmt.Sprint(ranks), " ", ", ")}
	}
	for i, e := range d.Entries {
		state, description, sizes := "completed", "default_pg", [][]int64{{cmp.Or(e.Size, 1024)}}
		if e.Waiting {
			state = "scheduled"
		}
		if e.Group != "" {
			description = "undefined"
		}
		entries = append(entries, object{
			"record_id": d.Dropped + i, "pg_id": 0, "process_group": ogorek.Tuple{cmp.Or(e.Group, "0"), description}, "collective_seq_id": e.Sequence,
			"p2p_seq_id": 0, "op_id": i, "is_p2p": strings.Contains(e.Operation, " "), "profiling_name": "nccl:" + cmp.Or(e.Operation, "all_reduce"),
			"input_sizes": sizes, "output_sizes": sizes, "input_dtypes": []string{"Float"}, "output_dtypes": []string{"Float"},
			"state": state, "retired": !e.Waiting, "time_created_ns": (1_800_000_000-d.Earlier)*1e9 + int64(d.Dropped+i)*1e6, "timeout_ms": 600_000,
			"thread_id": "1", "thread_name": "python", "time_discovered_started_ns": 0, "time_discovered_completed_ns": 0,
		})
	}
	return object{"version": "2.10", "pg_config": groups, "entries": entries}
}

func Pickle(d Dump) []byte {
	var out bytes.Buffer
	if err := ogorek.NewEncoderWithConfig(&out, &ogorek.EncoderConfig{Protocol: 2, StrictUnicode: true}).Encode(d.object()); err != nil {
		panic(err)
	}
	return out.Bytes()
}

func JSON(d Dump) []byte {
	content, err := json.Marshal(d.object())
	if err != nil {
		panic(err)
	}
	return content
}
