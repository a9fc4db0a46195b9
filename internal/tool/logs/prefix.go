package logs

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"gpu_node_exporter/internal/model/kernlog"
)

// origin is who wrote a line, as far as its prefix tells.
type origin uint8

const (
	unstated origin = iota
	kernel
	otherProgram
)

// line is a line of any log format, taken apart.
type line struct {
	message string
	origin  origin
	stamp   kernlog.Stamp
	// when is the time as the log spells it.
	when string
}

const maxPrefixWords = 12

var (
	// dmesgTime is the time of dmesg -T or -H, which other programs' bracketed times are unlike.
	dmesgTime = regexp.MustCompile(`^\+\d+[.,]\d+$|\d\d:\d\d:\d\d \d{4}$|^\S+\d \d\d:\d\d$`)
	// Talos and dmesg -x name the facility. Only "kern" is the kernel.
	otherFacilities = []string{"user", "mail", "daemon", "auth", "syslog", "cron", "authpriv"}
)

// lineParser takes lines apart. The zero value is ready to use.
type lineParser struct {
	// head is the last line up to "kernel:", and afterHead what that told. In a flood, most lines share it.
	head      string
	afterHead prefixParser
}

// parse strips whatever mixture of times, hosts and tags stands before the message.
func (lp *lineParser) parse(raw string) line {
	raw = strings.TrimSpace(raw)
	if rest, same := strings.CutPrefix(raw, lp.head); same && lp.head != "" {
		p := lp.afterHead
		p.raw, p.rest = raw, strings.TrimSpace(rest)
		return lp.finish(&p)
	}
	if record, ok := kernlog.ParseRecord(raw); ok {
		l := line{message: record.Message, stamp: record.Stamp, origin: otherProgram}
		if record.FromKernel {
			l.origin = kernel
		}
		return l
	}
	p := prefixParser{raw: raw, rest: raw}
	p.cutPriority()
	return lp.finish(&p)
}

func (lp *lineParser) finish(p *prefixParser) line {
	// The message starts after the last word that is sure to be prefix.
	p.message = p.rest
	for range maxPrefixWords {
		wasTagged := p.tagged
		if p.origin == otherProgram || p.rest == "" || p.rest[0] != '[' && (p.tagged || looksLikeKernelMessage(p.rest)) || !p.cutWord() {
			break
		}
		if p.tagged && !wasTagged && p.rest != "" {
			lp.head, lp.afterHead = p.raw[:len(p.raw)-len(p.rest)], *p
		}
		p.rest = strings.TrimSpace(p.rest)
	}
	p.message = strings.TrimSpace(p.message)
	return p.line
}

type prefixParser struct {
	line
	raw, rest string
	// timed is set once a time has passed, tagged once "kernel:" has.
	timed, tagged bool
	// unsure counts the words since then, which may be a host's name or the message's own.
	unsure int
}

// cutPriority takes the "<6>" of dmesg -r.
func (p *prefixParser) cutPriority() {
	if number, rest, ok := strings.Cut(p.rest[:min(len(p.rest), len("<191>"))], ">"); ok && strings.HasPrefix(number, "<") {
		if priority, err := strconv.Atoi(number[1:]); err == nil {
			p.rest, p.origin = rest+p.rest[min(len(p.rest), len("<191>")):], kernel
			if priority > 7 {
				p.origin = otherProgram
			}
		}
	}
}

// cutWord reports whether more of the prefix may follow.
func (p *prefixParser) cutWord() bool {
	if p.rest[0] == '[' {
		return p.unsure == 0 && p.cutBracket()
	}
	word, rest, _ := strings.Cut(p.rest, " ")
	if i := strings.Index(word, ":["); i >= 0 && !p.timed { // grep -H puts the file's name first
		p.rest = p.rest[i+1:]
		return true
	}
	consumed := len(p.raw) - len(p.rest) + len(word)
	switch p.rest = rest; {
	case word == "kernel:" || word == "kernel" && strings.HasPrefix(rest, "- - - "):
		p.rest = strings.TrimPrefix(rest, "- - - ")
		p.origin, p.tagged, p.unsure, p.message = kernel, true, 0, p.rest
	case !p.timed && hasTimeOfDay(word):
		p.timed, p.message = true, rest
		p.setWall(p.raw[:consumed])
		if strings.Contains(word, ",") { // dmesg's own ISO format
			p.origin = kernel
		}
	case strings.HasSuffix(word, "]:"), !p.timed && slices.Contains(otherFacilities, strings.TrimSuffix(word, ":")):
		p.origin = otherProgram
	case !p.timed && strings.TrimSuffix(word, ":") == "kern":
		p.origin = kernel
	case p.timed:
		p.unsure++
		return !strings.HasSuffix(word, ":") && p.unsure <= 3
	}
	return true
}

func (p *prefixParser) cutBracket() bool {
	inside, rest, closed := strings.Cut(p.rest[1:], "]")
	inside = strings.TrimSpace(inside)
	switch uptime, isUptime := parseUptime(inside); {
	case closed && isUptime:
		p.stamp.Uptime, p.stamp.HasUptime, p.origin = uptime, true, kernel
	case !closed || len(inside) > 48 || !strings.ContainsAny(inside, "0123456789"):
		return false
	default:
		if p.origin != kernel && dmesgTime.MatchString(inside) {
			p.origin = kernel
		}
		if p.when == "" && hasTimeOfDay(inside) {
			p.setWall(inside)
		}
	}
	p.rest = strings.TrimPrefix(rest, ":")
	p.timed, p.message = true, p.rest
	return true
}

func (p *prefixParser) setWall(words string) {
	p.stamp.Wall, p.when = parseWall(words)
}

// parseUptime takes "34.193735", and "34.193735 <0.000844>" from dmesg -d.
func parseUptime(s string) (time.Duration, bool) {
	var nanos time.Duration
	decimals := -1
	for i := 0; i < len(s) && !strings.HasPrefix(s[i:], " <"); i++ {
		switch c := s[i]; {
		case (c == '.' || c == ',') && i > 0 && decimals < 0:
			decimals = 0
		case c < '0' || c > '9', decimals == 9, decimals < 0 && i == 9:
			return 0, false
		case decimals >= 0:
			decimals++
			fallthrough
		default:
			nanos = 10*nanos + time.Duration(s[i]-'0')
		}
	}
	for range 9 - decimals {
		nanos *= 10
	}
	return nanos, decimals > 0
}

var messageOpenings = []string{"NVRM:", "nvidia", "Linux version ", "ACPI: ", "Port module event"}

// looksLikeKernelMessage is for lines that have no prefix to go by.
func looksLikeKernelMessage(s string) bool {
	for _, opening := range messageOpenings {
		if s != "" && s[0] == opening[0] && strings.HasPrefix(s, opening) {
			// "nvidia" may as well open a host's or a daemon's name.
			if word, _, _ := strings.Cut(s, " "); opening != "nvidia" || strings.HasSuffix(word, ":") && !strings.HasSuffix(word, "]:") {
				return true
			}
		}
	}
	if strings.HasPrefix(s, "{") && strings.Contains(s[:min(len(s), 32)], "}[Hardware Error]") {
		return true
	}
	driver, address, _ := kernlog.CutDevice(s)
	return address != "" && !strings.ContainsAny(driver, "[]:")
}
