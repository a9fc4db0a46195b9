package flight

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"

	ogorek "github.com/kisielk/og-rek"
)

// A pickle's values can be shared, so a small file can hold a huge tree. These bound what is taken from one entry.
const maxTensors, maxDimensions = 64, 16

// dict is a Python dict as the library gives it. Its values may be cyclic, so only the known keys are followed.
type dict = map[any]any

// decodePickle runs nothing: the library gives a call as a plain value.
func decodePickle(content []byte) (d dump, err error) {
	value, err := ogorek.NewDecoder(bytes.NewReader(content)).Decode()
	if err != nil {
		return d, err
	}
	top, _ := value.(dict)
	d.Version = textOf(top["version"])
	if groups, ok := top["pg_config"].(dict); ok {
		d.Groups = map[string]groupConfig{}
		for name, config := range groups {
			d.Groups[nameOf(name)] = configOf(config)
		}
	}
	entries := listOf(top["entries"])
	if len(entries) > maxEntries {
		return d, errTooManyEntries
	}
	for _, item := range entries {
		fields, _ := item.(dict)
		e := entry{
			RecordID: numberOf(fields["record_id"]), Sequence: numberOf(fields["collective_seq_id"]), Name: textOf(fields["profiling_name"]),
			InputSizes: sizesOf(fields["input_sizes"]), OutputSizes: sizesOf(fields["output_sizes"]),
			InputTypes: textsOf(fields["input_dtypes"]), OutputTypes: textsOf(fields["output_dtypes"]),
			State: textOf(fields["state"]), Retired: fields["retired"] == true, CreatedNS: numberOf(fields["time_created_ns"]),
		}
		// PyTorch 2.3 has neither the names of groups nor a number for collectives alone.
		if copy(e.Group[:], textsOf(fields["process_group"])) == 0 {
			e.Group[0], e.Sequence = nameOf(fields["pg_id"]), numberOf(fields["seq_id"])
		}
		if e.Name == "" {
			return d, errors.New("one of its entries is not a collective")
		}
		d.Entries = append(d.Entries, e)
	}
	return d, nil
}

// configOf also takes PyTorch 2.3's plain list of ranks.
func configOf(value any) groupConfig {
	if config, ok := value.(dict); ok {
		return groupConfig{textOf(config["ranks"])}
	}
	var ranks []byte
	for _, rank := range limit(listOf(value), maxRank/16) {
		ranks = fmt.Append(ranks, numberOf(rank), ", ")
	}
	return groupConfig{string(ranks)}
}

func limit[T any](list []T, length int) []T { return list[:min(len(list), length)] }

func listOf(value any) []any {
	if tuple, ok := value.(ogorek.Tuple); ok {
		return tuple
	}
	list, _ := value.([]any)
	return list
}

func textOf(value any) string {
	text, _ := value.(string)
	return text
}

func nameOf(value any) string {
	if number, ok := value.(int64); ok {
		return fmt.Sprint(number)
	}
	return textOf(value)
}

func numberOf(value any) int64 {
	if large, ok := value.(*big.Int); ok {
		return large.Int64()
	}
	number, _ := value.(int64)
	return number
}

func textsOf(value any) (texts []string) {
	for _, item := range limit(listOf(value), maxTensors) {
		texts = append(texts, textOf(item))
	}
	return texts
}

func sizesOf(value any) (sizes [][]int64) {
	for _, tensor := range limit(listOf(value), maxTensors) {
		var size []int64
		for _, dimension := range limit(listOf(tensor), maxDimensions) {
			size = append(size, numberOf(dimension))
		}
		sizes = append(sizes, size)
	}
	return sizes
}
