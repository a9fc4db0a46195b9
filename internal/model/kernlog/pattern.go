package kernlog

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// pattern is one wording of a kind.
type pattern struct {
	from source
	// text must match the start of what follows the source's prefix. "*" skips all before the next words.
	// {address}, {code} and {device} are the event's, and {count} is any number.
	text string
	// keywords replace the text's longest run of words, where that is under nine bytes.
	keywords []string
	// common is set if other messages have that keyword too, so that it does not suggest a fault.
	common bool
	// lockup is set if the stack trace that follows is that of a CPU which is stuck.
	lockup bool

	// These go into the event.
	remedy               Remedy
	severity             Severity
	atProbe, unconfirmed bool
}

// memoryControllers gives EDAC's prefix with each number, without which it is too short to search for.
func memoryControllers() []string {
	var prefixes []string
	for number := range 64 {
		prefixes = append(prefixes, fmt.Sprintf("EDAC MC%d:", number))
	}
	return prefixes
}

// cutLiteral splits a pattern's text before its first "*" or placeholder.
func cutLiteral(text string) (literal, rest string) {
	if i := strings.IndexAny(text, "*{"); i >= 0 {
		return text[:i], text[i:]
	}
	return text, ""
}

var wildcard = regexp.MustCompile(`\*|\{\w+\}`)

// longestLiteral is in every message that matches.
func (p *pattern) longestLiteral() string {
	return slices.MaxFunc(wildcard.Split(p.text, -1), func(a, b string) int { return len(a) - len(b) })
}

// match fills in what the placeholders stand for.
func (p *pattern) match(s string, event *Event) bool {
	text, ok := p.text, true
	for ok && text != "" {
		var word string
		switch text[0] {
		case '*':
			word, text = cutLiteral(text[1:])
			_, s, ok = strings.Cut(s, word)
		case '{':
			word, text, _ = strings.Cut(text[1:], "}")
			s, ok = cutPlaceholder(word, s, event)
		default:
			word, text = cutLiteral(text)
			s, ok = strings.CutPrefix(s, word)
		}
	}
	return ok
}

func cutPlaceholder(name, s string, event *Event) (rest string, ok bool) {
	switch name {
	case "address":
		if event.Address, rest = cutAddress(s); event.Address == "" {
			event.Address, rest = cutAddressWithoutDomain(s)
		}
		ok = event.Address != ""
	case "code":
		event.Code, rest, ok = cutNumber(s)
	case "count":
		event.count, rest, ok = cutNumber(s)
	case "device":
		event.Device, rest = cutName(s)
		ok = event.Device != ""
	}
	return rest, ok
}
