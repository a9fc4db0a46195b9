package kernlog

import (
	"slices"
	"strconv"
	"strings"
)

// cutAddress takes a PCI address from the start of s and spells it as sysfs
// does. NVIDIA's driver leaves the function out. It returns "" if there is none.
func cutAddress(s string) (address, rest string) {
	domain := countLeading(s, isHex)
	end := domain + len(":00:00")
	if domain < 4 || domain > 8 || len(s) < end || s[domain] != ':' || s[domain+3] != ':' ||
		countLeading(s[domain+1:], isHex) != 2 || countLeading(s[domain+4:], isHex) != 2 {
		return "", s
	}
	start := min(countLeading(s, func(c byte) bool { return c == '0' }), domain-4)
	if len(s) >= end+2 && s[end] == '.' && s[end+1] >= '0' && s[end+1] <= '7' {
		return strings.ToLower(strings.Clone(s[start : end+2])), s[end+2:]
	}
	return strings.ToLower(s[start:end] + ".0"), s[end:]
}

// cutAddressWithoutDomain takes the IOMMUs' "02:00.0" or "0x02:0x00.0" to be in domain 0.
func cutAddressWithoutDomain(s string) (address, rest string) {
	length := countLeading(s, func(c byte) bool { return isHex(c) || c == 'x' || c == ':' || c == '.' })
	address, _ = cutAddress("0000:" + strings.ReplaceAll(s[:length], "0x", ""))
	return address, s[length:]
}

// cutNumber takes a decimal code from the start of s.
func cutNumber(s string) (n int, rest string, ok bool) {
	digits := countLeading(s, isDigit)
	if digits == 0 || digits > 9 {
		return 0, s, false
	}
	n, _ = strconv.Atoi(s[:digits])
	return n, s[digits:], true
}

// maxNameBytes is more than any name of a driver, function or device has.
const maxNameBytes = 80

// cutName takes such a name from the start of s.
func cutName(s string) (name, rest string) {
	length := countLeading(s[:min(len(s), maxNameBytes)], isNameByte)
	return s[:length], s[length:]
}

func afterLast(s, separator string) string {
	if i := strings.LastIndex(s, separator); i >= 0 {
		return s[i+len(separator):]
	}
	return ""
}

func countLeading(s string, matches func(byte) bool) int {
	n := 0
	for n < len(s) && matches(s[n]) {
		n++
	}
	return n
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }
func isHex(c byte) bool   { return isDigit(c) || c|0x20 >= 'a' && c|0x20 <= 'f' }

func isNameByte(c byte) bool {
	return isDigit(c) || c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_' || c == '-' || c == '.'
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}

func containsAny(s string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}
