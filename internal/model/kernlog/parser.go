package kernlog

import (
	"cmp"
	"slices"
	"strings"
)

type rowPattern struct {
	*pattern
	row *row
	// literal is the pattern's longest.
	literal string
}

var rows, patterns = indexTable()

func indexTable() (byKind map[Kind]*row, all []rowPattern) {
	byKind = map[Kind]*row{}
	for i := range table {
		r := &table[i]
		byKind[r.kind] = r
		for j := range r.patterns {
			all = append(all, rowPattern{&r.patterns[j], r, r.patterns[j].longestLiteral()})
		}
	}
	return byKind, all
}

// Parser turns a host's messages into events. Some span several messages,
// so one Parser takes one host's log, in order. The zero value is ready to use.
type Parser struct {
	incidents recent[Key, incident]
	// startRemedies holds, by address, what the log has named as the reason why a GPU will not start.
	startRemedies recent[string, startRemedy]
	// newNICs have not reported their link since the driver took them.
	newNICs    recent[string, bool]
	failedNICs recent[string, bool]
	// outages holds the drives and file servers that have failed, until they are back.
	outages recent[string, outage]
	probe   probeState
	ghes    ghesSection
	trace   trace

	// These are about the latest message.
	text       string
	at         Stamp
	events     []Event
	recognized bool
}

// Parse takes a message of the kernel, without its time or other prefix. It reads only the
// message's start: the rest can hold a name that a process chose for itself.
// The result is valid until the next call.
func (p *Parser) Parse(text string, at Stamp) []Event {
	p.text, p.at, p.events = strings.TrimSpace(text), at, p.events[:0]
	m := splitMessage(p.text)
	switch m.from {
	case nvrm:
		p.recognized = p.parseXid(m) || p.parseFallOff(m) || p.parseProbe(m) || p.parsePatterns(m)
	case kernel:
		p.recognized = p.parseSXid() || p.parseGHES() || p.parseTrace() || p.parsePatterns(m)
	default:
		p.recognized = p.parsePatterns(m)
	}
	return p.events
}

// ParseProgram is Parse for a message that a job or Fabric Manager may have written.
func (p *Parser) ParseProgram(text string, at Stamp) []Event {
	p.text, p.at, p.events = text, at, p.events[:0]
	p.recognized = p.parsePatterns(message{from: program, body: text})
	return p.events
}

// Recognized reports whether the latest message is accounted for: as an event, as part of one, or as harmless.
func (p *Parser) Recognized() bool { return p.recognized }

func (p *Parser) parsePatterns(m message) bool {
	for _, known := range patterns {
		if m.isFrom(known.from) && strings.Contains(m.body, known.literal) && p.parsePattern(known, m) {
			// The start of a stack trace is not yet known to be anything.
			return known.row.stack == 0
		}
	}
	return false
}

func (p *Parser) parsePattern(known rowPattern, m message) bool {
	event := Event{
		Key:    Key{Kind: known.row.kind, Address: m.address},
		remedy: known.remedy, Severity: known.severity, AtProbe: known.atProbe, unconfirmed: known.unconfirmed,
	}
	if !known.match(m.body, &event) {
		return false
	}
	if known.row.stack != 0 {
		p.openTrace(known)
	} else if p.applyContext(&event) {
		p.emit(event, known.pattern)
	}
	return true
}

// A file system on one of volumeDevices has kinds of its own, since a server or a user can break it on any node.
var (
	volumeDevices = []string{"rbd", "nbd", "loop", "ublk", "drbd"}
	ofVolumes     = map[Kind]Kind{FileSystemFailed: VolumeFailed, fileSystemReleased: volumeReleased}
)

type outage struct {
	kind Kind
	text string
}

// Waiting reports whether a lockup's stack is yet to come, or the return of a drive or a file server.
func (p *Parser) Waiting() bool {
	return p.trace.lockup || slices.ContainsFunc(p.outages.values, func(o outage) bool { return o.kind != "" })
}

// stormErrors is far more corrected errors than a working DIMM has between two reports, which are a second apart.
const stormErrors = 100

// applyContext remembers what later messages depend on, and reports whether the event is still valid, given the earlier ones.
func (p *Parser) applyContext(event *Event) bool {
	if volumeKind := ofVolumes[event.Kind]; volumeKind != "" && hasAnyPrefix(event.Device, volumeDevices...) {
		event.Kind = volumeKind
	}
	switch event.Kind {
	case Booted:
		*p = Parser{text: p.text, at: p.at, events: p.events}
	case DriverLoaded:
		p.driverLoaded()
	case NICStarted:
		p.newNICs.put(event.Address, true)
	case NICLinkDown, nicLinkUp:
		// The first only tells how the link stood.
		first := p.newNICs.get(event.Address)
		p.newNICs.put(event.Address, false)
		return event.Kind == NICLinkDown && !first
	case passedThrough:
		p.probe.namedHolder = true
		return false
	case ProbeFailed, InitFailed:
		return p.explainFailedStart(event)
	case NCCLCompletionError:
		event.Device, _ = cutName(afterLast(p.text, " hca "))
	case NICHealth:
		// A recovery that fails is the end of the fault that started it.
		event.Repeat = event.Explained() && p.failedNICs.get(event.Address)
		p.failedNICs.put(event.Address, true)
	case HostMemoryCorrected:
		if event.count >= stormErrors {
			event.remedy = replaceDIMM
		}
	case NVMeDown, NVMeDisabled, FileSystemFailed, VolumeFailed, NFSNotResponding, LustreDisconnected:
		p.outages.put(strings.Clone(event.Device), outage{event.Kind, strings.Clone(p.text)})
	case nvmeReady, fileSystemReleased, volumeReleased, nfsResponding, lustreConnected:
		if p.outages.get(event.Device).kind == "" {
			return false
		}
		// A Key does not name the device, so the fault ends only with the last one's return.
		p.outages.put(event.Device, outage{})
		if i := slices.IndexFunc(p.outages.values, func(o outage) bool { return event.Restores(o.kind) }); i >= 0 {
			event.StillDown = p.outages.values[i].text
		}
	case harmless:
		return false
	}
	return true
}

// lineBreak is how /dev/kmsg spells one inside a message. The driver repeats its prefix after it.
const lineBreak = `\x0a`

var lineJoiner = strings.NewReplacer(lineBreak+"NVRM: ", " ", lineBreak, " ")

// emit adds an event for the latest message. by is nil where no pattern found it.
func (p *Parser) emit(event Event, by *pattern) {
	r := rows[event.Kind]
	event.Text = cmp.Or(event.Text, p.text)
	if strings.Contains(event.Text, lineBreak) {
		event.Text = lineJoiner.Replace(event.Text)
	}
	event.Repeat = p.isRepeat(event.Key, r.counts, by) || event.Repeat
	if r.beforeStart.Action != "" {
		p.startRemedies.put(event.Address, startRemedy{r.beforeStart, event.Kind == IOMMUFault})
	}
	p.events = append(p.events, event)
}
