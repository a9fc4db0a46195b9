package logs

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/model/kernlog"
)

// maxPrefixBytes is how far into a line a message is looked for.
const maxPrefixBytes = 1024

// line is a line of any log format, taken apart.
type line struct {
	// message is empty if the line has none that a parser may use.
	message string
	host    string
	// enclosingHost is the one that a structured record gives for the line.
	enclosingHost string
	date          date
	// stamp has the uptime, if any, and the date's clock.
	stamp kernlog.Stamp
	// fromKernel is set if the prefix says so, and quoted if it shows that the message is part of another's words.
	fromKernel, quoted bool
	// repeats is the number in rsyslog's "message repeated 3 times".
	repeats int
}

// findMessage returns where the first message starts that a parser may use, or -1.
func findMessage(raw string) int {
	for i := range min(len(raw), maxPrefixBytes) {
		if raw[i] != ' ' && (i == 0 || !isWordByte(raw[i-1]) || raw[i] == '[' || raw[i] == '{') && kernlog.OpensMessage(raw[i:]) {
			return i
		}
	}
	return -1
}

func isWordByte(c byte) bool {
	return isDigit(c) || c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_' || c == '.' || c == '-'
}

// parseLine knows no log format. All before the first known message is a prefix, whatever wrote it, and is only
// searched for a time, a host and a writer. outer has those of an enclosing record.
func parseLine(raw string, outer line) line {
	p := prefixParser{line: outer, prefix: raw[:min(len(raw), maxPrefixBytes)], afterTime: -1}
	p.message = ""
	if start := findMessage(raw); start >= 0 {
		p.prefix, p.message = raw[:start], strings.TrimSpace(raw[start:])
		if strings.ContainsAny(p.prefix, "\"`|*'") {
			p.message = strings.TrimRight(p.message, "\"`|*', ")
		}
	}
	for p.position < len(p.prefix) {
		p.takeToken()
	}
	p.quoted = p.quoted || p.strayWords > 0 && p.message != ""
	p.host = cmp.Or(p.ncclHost, p.label, p.loggedHost, outer.host, p.guessedHost)
	p.stamp.Wall = p.date.clock
	return p.line
}

type prefixParser struct {
	line
	prefix   string
	position int

	// words counts those so far, and afterTime those since a time, or is -1.
	words, afterTime int
	// previous is the word before, or after a time the first since then.
	previous string
	// strayWords counts those since the prefix last said that the kernel's message starts here.
	strayWords int
	// tagged is set once "kernel:" has passed, and kernFacility by dmesg -x and Talos.
	tagged, kernFacility bool

	// These are the hosts, from the most trusted to the least.
	ncclHost, label, loggedHost, guessedHost string
}

const separators = " \t\"'`|,;*>{}()\x1e"

func (p *prefixParser) takeToken() {
	rest := p.prefix[p.position:]
	if strings.IndexByte(separators, rest[0]) >= 0 {
		p.position++
		return
	}
	if inside, _, closed := strings.Cut(rest[1:], "]"); rest[0] == '[' && closed {
		p.position += len(inside) + len("[]")
		p.takeBracket(strings.TrimSpace(inside))
		return
	}
	if header, _, found := strings.Cut(rest, ";"); found && isDigit(rest[0]) {
		if record, ok := kernlog.ParseRecord(header + ";"); ok {
			p.position += len(header)
			p.stamp, p.fromKernel, p.quoted = record.Stamp, true, p.quoted || !record.FromKernel
			return
		}
	}
	word := rest[:wordLength(rest)]
	if at := findTimeOfDay(word); at >= 0 && !isNCCLProcess(word) {
		p.takeFileName(word[:at])
		p.takeDate(parseDate(p.prefix, p.position+at))
		return
	}
	p.position += len(word)
	if d, ok := parseEpoch(word); ok {
		p.takeDate(d, p.position)
	} else {
		p.takeWord(word)
	}
}

// wordLength ends a word before a bracket, unless that holds a program's pid.
func wordLength(s string) int {
	for i := 1; i < len(s); i++ {
		if strings.IndexByte(separators, s[i]) >= 0 || s[i] == '[' && !isWordByte(s[i-1]) {
			return i
		}
	}
	return len(s)
}

func (p *prefixParser) takeDate(d date, end int) {
	if !p.fromKernel || p.date.precision == undated {
		p.date = d
	}
	p.position, p.afterTime, p.previous = end, 0, ""
	// dmesg's own ISO format has a comma, and a zone unlike Python's.
	p.fromKernel = p.fromKernel || p.kernFacility || d.hasZone && strings.Contains(d.spelled, ",")
}

// dmesgTime is the time of dmesg -T or -H, which other programs' bracketed times are unlike.
var dmesgTime = regexp.MustCompile(`^\+ *\d+[.,]\d+$|\d\d:\d\d:\d\d \d{4}$|^\S+\d \d\d:\d\d$`)

func (p *prefixParser) takeBracket(inside string) {
	// The kernel gives six decimals. With fewer, the numbers may be mpirun's tag or a tensor's shape.
	precise := len(inside)-strings.IndexAny(inside, ".,") > len("123456")
	if uptime, ok := parseUptime(inside); ok && (precise || p.words <= 1 && !strings.Contains(inside, ",")) {
		p.stamp.Uptime, p.stamp.HasUptime, p.fromKernel, p.previous = uptime, true, true, ""
		return
	}
	if at := findTimeOfDay(inside); at >= 0 {
		d, _ := parseDate(inside, at)
		p.takeDate(d, p.position)
	} else if pod, ok := strings.CutPrefix(inside, "pod/"); ok { // kubectl logs --prefix
		p.guessedHost, _, _ = strings.Cut(pod, "/")
	}
	p.fromKernel = p.fromKernel || dmesgTime.MatchString(inside)
}

// parseUptime takes "34.193735", and "34.193735 <0.000844>" from dmesg -d.
func parseUptime(s string) (time.Duration, bool) {
	s, _, _ = strings.Cut(s, " <")
	whole, decimals, _ := strings.Cut(strings.Replace(strings.TrimSpace(s), ",", ".", 1), ".")
	if !isNumber(whole) || !isNumber(decimals) || len(whole) > 9 {
		return 0, false
	}
	return time.Duration(number(whole))*time.Second + nanoseconds(decimals), true
}

// Talos and dmesg -x name the facility. Only "kern" is the kernel.
var otherFacilities = []string{"user", "mail", "daemon", "auth", "syslog", "cron", "authpriv"}

func (p *prefixParser) takeWord(word string) {
	name, isTag := strings.CutSuffix(word, ":")
	switch {
	case word[0] == '<' && isNumber(word[1:]):
		p.takePriority(number(word[1:]))
	case strings.Trim(word, "-+:[]<#=") == "" || p.tagged && p.takeRepeats(word):
	case name == "kernel" && (isTag || strings.HasPrefix(p.prefix[p.position:], " - ")) || name == "kernel[0]":
		p.takeKernelTag()
	case p.fromKernel:
		if isTag && p.strayWords == 1 && !p.tagged && strings.HasSuffix(name, "]") {
			p.takeLoggedHost()
		}
		p.strayWords++
		p.previous = word
	case strings.HasSuffix(word, "]:"), isTag && p.afterTime >= 1 && p.afterTime <= 2:
		p.quoted = true // syslog's "TIME HOST PROGRAM:"
		p.takeLoggedHost()
	case p.afterTime < 0 && name == "kern":
		p.kernFacility = true
	case p.afterTime < 0 && p.words <= 1 && slices.Contains(otherFacilities, name):
		p.quoted = true
	case word == "stdout" || word == "stderr": // a container runtime's, which is followed by "F"
		p.afterTime, p.words, p.previous = -1, -1, ""
	default:
		p.takeOtherWord(word)
	}
}

// takePriority takes the "<6>" of dmesg -r and of syslog's own protocol.
func (p *prefixParser) takePriority(priority int) {
	const levelsPerFacility = 8
	p.quoted = p.quoted || priority >= levelsPerFacility
}

func (p *prefixParser) takeRepeats(word string) bool {
	count, ok := strings.CutPrefix(p.prefix[p.position-len(word):], "message repeated ")
	if rest, found := strings.CutPrefix(count[len(leadingDigits(count)):], " times: ["); ok && found {
		p.repeats, p.position = min(number(count), 1<<30), len(p.prefix)-len(rest)
		return true
	}
	return false
}

func (p *prefixParser) takeKernelTag() {
	// journalctl -o short-monotonic has the host after the uptime.
	if !p.tagged && p.strayWords <= 1 {
		p.strayWords = 0
		p.takeLoggedHost()
	}
	p.fromKernel, p.tagged = true, true
}

func (p *prefixParser) takeLoggedHost() {
	if p.loggedHost == "" && isHostName(p.previous) && !strings.HasPrefix(p.previous, "kern.") {
		p.loggedHost = p.previous
	}
}

func (p *prefixParser) takeOtherWord(word string) {
	name, isLabel := strings.CutSuffix(word, ":")
	key, value, isField := strings.Cut(word, "=")
	switch {
	case isNCCLProcess(word):
		p.ncclHost, _, _ = strings.Cut(word, ":")
	case isField && isHostKey(key):
		if rest := strings.TrimLeft(p.prefix[p.position:], `"`); value == "" && rest != "" {
			value = rest[:wordLength(rest)]
		}
		p.loggedHost = value
	case isLabel && (p.words == 0 || p.afterTime == 0) && strings.HasPrefix(p.prefix[p.position:], " ") && isLabelHost(name): // pdsh and Talos
		p.label = name
	case p.words == 0:
		p.takeFileName(word)
	}
	if p.afterTime == 0 && isHostName(word) && strings.ContainsAny(word, "0123456789") { // a column of a table
		p.guessedHost = cmp.Or(p.guessedHost, word)
	}
	if p.afterTime <= 0 {
		p.previous = word
	}
	if p.words++; p.afterTime >= 0 && !isLabel {
		p.afterTime++
	}
}

// takeFileName takes the "FILE:" that grep puts first.
func (p *prefixParser) takeFileName(word string) {
	if file, _, found := strings.Cut(word, ":"); found && p.words == 0 && !isNumber(file) && isLabelHost(strings.ReplaceAll(file, "/", "")) {
		p.guessedHost = hostFromPath(file)
	}
}
