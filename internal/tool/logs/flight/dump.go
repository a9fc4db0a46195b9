// Package flight reads the dumps of PyTorch's Flight Recorder, and finds the rank that the others wait for.
//
// A dump holds one rank's last collectives. It names neither its rank nor its host, so the file's name must give the rank.
package flight

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strconv"

	"gpu_node_exporter/internal/sys/jsonfile"
)

const (
	// MaxMebibytes holds ten times the 2,000 entries that PyTorch's manual suggests, with their stack frames.
	MaxMebibytes = 32
	maxEntries   = 200_000
	// maxRank is far above the largest job's.
	maxRank = 1 << 20
	// HeadBytes is how much of a file IsDump needs.
	HeadBytes = 4096
)

// dump is the part of the format that is used. The JSON names are those of the pickle's keys too.
type dump struct {
	Version string                 `json:"version"`
	Groups  map[string]groupConfig `json:"pg_config"`
	Entries []entry                `json:"entries"`
}

type groupConfig struct {
	// Ranks is text, such as "[0, 1]".
	Ranks string `json:"ranks"`
}

type entry struct {
	RecordID int64 `json:"record_id"`
	// Group is the name, which all ranks share, and a description.
	Group    [2]string `json:"process_group"`
	Sequence int64     `json:"collective_seq_id"`
	// Name is the backend and the operation, such as "nccl:all_reduce" or "nccl:send 1->2".
	Name        string    `json:"profiling_name"`
	InputSizes  [][]int64 `json:"input_sizes"`
	OutputSizes [][]int64 `json:"output_sizes"`
	InputTypes  []string  `json:"input_dtypes"`
	OutputTypes []string  `json:"output_dtypes"`
	State       string    `json:"state"`
	Retired     bool      `json:"retired"`
	CreatedNS   int64     `json:"time_created_ns"`
}

var (
	rankInName = regexp.MustCompile(`(\d+)(?:\.(?:json|pkl|pickle|gz|bin|dump))*$`)
	usualName  = regexp.MustCompile(`trace_rank_\d+(?:\.(?:json|pkl|pickle|gz))*$`)
	jsonStart  = regexp.MustCompile(`^\s*\{\s*"(?:comm_lib_version|entries|nccl_comm_state|nccl_version|pg_config|pg_status|version)"`)
	jsonKeys   = regexp.MustCompile(`"(?:collective_seq_id|pg_config|nccl_comm_state|profiling_name|record_id)"`)
)

// pickleProtocol opens every pickle that PyTorch or Python 3 writes, and no text.
const pickleProtocol = 0x80

func isPickle(content []byte) bool {
	return len(content) > 1 && content[0] == pickleProtocol && content[1] >= 2 && content[1] <= 5
}

// IsDump goes by a file's first bytes, or by its name, since a rank that is killed may leave an empty one.
func IsDump(name string, head []byte) bool {
	return usualName.MatchString(name) || isPickle(head) || jsonStart.Match(head) && jsonKeys.Match(head)
}

// RankOf returns the number that a file's name ends with.
func RankOf(name string) (int, bool) {
	match := rankInName.FindStringSubmatch(filepath.Base(name))
	if match == nil {
		return 0, false
	}
	rank, err := strconv.Atoi(match[1])
	return rank, err == nil && rank < maxRank
}

// Read reduces a dump to what is compared between ranks. It may be called for several files at once. An error follows the file's name.
func Read(name string, r io.Reader) (*Trace, error) {
	rank, named := RankOf(name)
	if !named {
		return nil, errors.New("has no rank at the end of its name, as in comm_lib_trace_rank_7, and a Flight Recorder dump does not hold one")
	}
	content, err := jsonfile.ReadAtMost(r, MaxMebibytes)
	if err != nil {
		return nil, err
	}
	var d dump
	switch {
	case len(bytes.TrimSpace(content)) == 0:
		return nil, errors.New("is empty, as when its rank was killed")
	case isPickle(content):
		d, err = decodePickle(content)
	default:
		d, err = decodeJSON(content)
	}
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return nil, errors.New("is cut short, as when its rank was killed")
	case err != nil:
		return nil, fmt.Errorf("is damaged, or not a Flight Recorder dump: %.200w", err)
	case d.Version == "" || d.Groups == nil && d.Entries == nil:
		return nil, errors.New("is not a Flight Recorder dump: it lacks a version, or both entries and pg_config")
	}
	return reduce(name, rank, d), nil
}

var errTooManyEntries = fmt.Errorf("it has more than %d entries", maxEntries)

func decodeJSON(content []byte) (d dump, err error) {
	// Two bytes can stand for an entry of 200.
	if bytes.Count(content, []byte("{")) > 2*maxEntries || bytes.Count(content, []byte(",")) > 20*maxEntries {
		return d, errTooManyEntries
	}
	err = json.NewDecoder(bytes.NewReader(content)).Decode(&d)
	return d, err
}
