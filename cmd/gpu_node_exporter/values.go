package main

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"gpu_node_exporter/internal/sys/usertime"
)

// value is the type of a flag. Its errors name the flag, which those of kingpin's own types do not.
type value[T any] struct {
	name   string
	target *T
	parse  func(string) (T, error)
	// choices are set if the flag takes one of a few words.
	choices []string
}

func (v value[T]) Set(word string) (err error) {
	if *v.target, err = v.parse(word); err != nil {
		return fmt.Errorf("%s: %w", v.name, err)
	}
	return nil
}

func (v value[T]) String() string { return fmt.Sprint(*v.target) }

func bind[T any](flag *kingpin.FlagClause, target *T, parse func(string) (T, error)) *T {
	flag.SetValue(value[T]{name: "--" + flag.Model().Name, target: target, parse: parse})
	return target
}

func durationFlag(flag *kingpin.FlagClause, target *time.Duration) *time.Duration {
	return bind(flag, target, usertime.ParseDuration)
}

func regexpFlag(flag *kingpin.FlagClause, target **regexp.Regexp) { bind(flag, target, regexp.Compile) }

// numberFlag and countFlag take no negative number, since no flag has a use for one.
func numberFlag(flag *kingpin.FlagClause, target *float64) {
	bind(flag, target, func(word string) (float64, error) {
		number, err := strconv.ParseFloat(word, 64)
		if err != nil || !(number >= 0) || math.IsInf(number, 0) {
			return 0, fmt.Errorf("%q is not a plain number of 0 or more", word)
		}
		return number, nil
	})
}

func countFlag(flag *kingpin.FlagClause, target *int) {
	bind(flag, target, func(word string) (int, error) {
		number, err := strconv.ParseFloat(word, 64) // a template may write 8.0
		if err != nil || number != math.Trunc(number) || number < 0 || number > math.MaxInt32 {
			return 0, fmt.Errorf("%q is not a whole number of 0 or more", word)
		}
		return int(number), nil
	})
}

func choiceFlag(flag *kingpin.FlagClause, target *string, choices ...string) *string {
	flag.SetValue(oneOf("--"+flag.Model().Name, target, choices...))
	return target
}

func oneOf(name string, target *string, choices ...string) value[string] {
	return value[string]{name, target, func(word string) (string, error) {
		if !slices.Contains(choices, word) {
			return "", fmt.Errorf("%q is not one of %s", word, strings.Join(choices, ", "))
		}
		return word, nil
	}, choices}
}
