// Package text makes words from devices, logs and users safe to show.
package text

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Printable spells control characters and invalid UTF-8 as \xNN, as the kernel
// log does, so that the result is a valid label value and inert in a terminal.
func Printable(s string) string {
	if !strings.ContainsFunc(s, needsEscape) {
		return s
	}
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if needsEscape(r) {
			for _, b := range []byte(s[:size]) {
				fmt.Fprintf(&out, `\x%02x`, b)
			}
		} else {
			out.WriteRune(r)
		}
		s = s[size:]
	}
	return out.String()
}

func needsEscape(r rune) bool {
	return r == utf8.RuneError || !unicode.IsPrint(r)
}

// Shorten cuts s to at most limit bytes plus an ellipsis, between characters.
func Shorten(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return s[:limit] + "..."
}

// Count gives "1 GPU" or "8 GPUs".
func Count[N int | uint64 | float64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%.0f %ss", float64(n), noun)
}

// Capitalize leaves alone a first word that is a name, such as vGPU, mlx5_ib or pid=7.
func Capitalize(s string) string {
	word, _, _ := strings.Cut(s, " ")
	if word == "" || strings.ContainsFunc(word, func(r rune) bool { return (r < 'a' || r > 'z') && !strings.ContainsRune("-',", r) }) {
		return s
	}
	return strings.ToUpper(s[:1]) + s[1:]
}

// List joins the first few names, and counts the rest.
func List(names []string, limit int) string {
	if len(names) > limit {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:limit], ", "), len(names)-limit)
	}
	return strings.Join(names, ", ")
}
