package main

import "strings"

// suggest returns the end of an error about a mistyped word, or "" if no name is like it.
func suggest(word string, names []string) string {
	if name := closest(word, names); name != "" {
		return "; did you mean " + name + "?"
	}
	return ""
}

// closest takes a name that is a slip or two away, or else the first that is a longer or shorter form of the word.
func closest(word string, names []string) (best string) {
	word = strings.ToLower(strings.TrimLeft(word, "-"))
	least := min(len(word)/3, 2) + 1
	for _, name := range names {
		if distance := editDistance(word, strings.TrimLeft(name, "-")); distance < least {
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

// editDistance counts insertions, deletions, replacements and swaps of neighbours.
func editDistance(a, b string) int {
	twoAbove, above, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		twoAbove, above, row = above, row, twoAbove
		row[0] = i + 1
		for j := range len(b) {
			row[j+1] = min(above[j], above[j+1], row[j]) + 1
			if a[i] == b[j] {
				row[j+1] = above[j]
			} else if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], twoAbove[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
