package main

import (
	"strings"

	"github.com/hbollon/go-edlib"
)

// suggest returns the end of an error about a mistyped word, or "" if no name is like it.
func suggest(word string, names []string) string {
	if name := closest(word, names); name != "" {
		return "; did you mean " + name + "?"
	}
	return ""
}

// closest returns a name that is one or two typos away, or else the first that is a longer or shorter form of the word.
func closest(word string, names []string) (best string) {
	word = strings.ToLower(strings.TrimLeft(word, "-"))
	least := min(len(word)/3, 2) + 1
	for _, name := range names {
		if distance := edlib.OSADamerauLevenshteinDistance(word, strings.TrimLeft(name, "-")); distance < least {
			best, least = name, distance
		}
	}
	for _, name := range names {
		if bare := strings.TrimLeft(name, "-"); best == "" && len(word) >= 3 && (strings.HasPrefix(bare, word) || strings.HasSuffix(bare, word) || strings.HasPrefix(word, bare)) {
			best = name
		}
	}
	return best
}
