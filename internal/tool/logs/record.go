package logs

import (
	"encoding/json"
	"slices"
	"strings"
)

// maxFields is more than an entry of the journal has.
const maxFields = 128

var timeKeys = []string{"realtime_timestamp", "timestamp", "time", "ts", "date", "datetime", "timegenerated"}

// record gathers the fields of a structured log's entry: JSON of any schema, or the journal's KEY=VALUE lines.
type record struct {
	// line is what the fields say of time, host and writer.
	line
	keys []string
	// texts are the values that have a keyword.
	texts     []string
	isJournal bool
}

// addField ends the record first if it has that key already, which is how the entries of a list are told apart.
// It reports whether the field is one that logs have.
func (s *scanner) addField(r *record, key, value string) bool {
	if slices.Contains(r.keys, key) || len(r.keys) == maxFields {
		s.endRecord(r)
	}
	r.keys = append(r.keys, key)
	switch name := strings.ToLower(strings.TrimLeft(key, "_@")); {
	case key == "_TRANSPORT" || key == "SYSLOG_IDENTIFIER":
		r.fromKernel, r.quoted, r.isJournal = r.fromKernel || value == "kernel", r.quoted || value != "kernel", true
		s.sawLog = s.sawLog || value == "kernel"
	case key == "__CURSOR":
		r.isJournal = true
	case isHostKey(key) && isHostName(value):
		r.host = value
	case hasKeyword(value):
		// Collectors often keep the raw line beside the message.
		if !slices.ContainsFunc(r.texts, func(text string) bool { return strings.Contains(text, value) || strings.Contains(value, text) }) {
			r.texts = append(r.texts, value)
		}
	// Loki's entries are pairs with no keys.
	case slices.Contains(timeKeys, name) || key == "":
		d, ok := parseTime(value)
		if ok {
			r.date = d
		}
		return ok
	default:
		s.sawLog = s.sawLog || looksLikeLog(value, parseLine(value, line{}))
		return false
	}
	return true
}

// endRecord keeps the host, which a list may give once for all its entries.
func (s *scanner) endRecord(r *record) {
	ended := *r
	*r = record{line: line{host: r.host}}
	for _, text := range ended.texts {
		for raw := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' }) {
			s.scanText(raw, ended.line)
		}
	}
}

// addJSON adds the values of a document, or of as much of one as is valid. It reports whether any is a field that logs have.
func (s *scanner) addJSON(r *record, document string) (known bool) {
	decoder := json.NewDecoder(strings.NewReader(document))
	decoder.UseNumber()
	key := ""
	for {
		token, err := decoder.Token()
		if err != nil {
			return known
		}
		var value string
		switch token := token.(type) {
		case string:
			value = token
		case json.Number:
			value = token.String()
		default:
			key = ""
			continue
		}
		switch {
		case strings.HasPrefix(strings.TrimLeft(document[decoder.InputOffset():], " \t"), ":"):
			key = value
			continue
		case key == "" && !isNumber(value):
			key = "element"
		}
		known, key = s.addField(r, key, value) || known, ""
	}
}

// scanJSON reports whether the line ends in a document that holds all that the line has to say.
// One that is cut short may still have named the host.
func (s *scanner) scanJSON(raw string, outer line) (host string, done bool) {
	start := strings.Index(raw, `{"`)
	if start < 0 || hasKeyword(raw[:start]) {
		return outer.host, false
	}
	document := raw[start:]
	if strings.HasPrefix(document, `{""`) { // in a cell of a CSV file
		document = strings.ReplaceAll(document, `""`, `"`)
	}
	r := record{line: parseLine(raw[:start], outer)}
	r.quoted = r.quoted || r.fromKernel
	before := s.scannedTexts
	s.addJSON(&r, document)
	s.endRecord(&r)
	return r.host, s.scannedTexts > before
}

// scanRecordLine reports whether the line is part of a record of several lines.
func (s *scanner) scanRecordLine(raw string) bool {
	r, trimmed := &s.record, strings.TrimSpace(raw)
	key, value, isField := strings.Cut(trimmed, "=")
	isField = isField && isJournalKey(key)
	known := false
	switch {
	case isField && (len(r.keys) > 0 || key == "MESSAGE" || key[0] == '_'):
		known = s.addField(r, key, value)
	case isJSONMember(trimmed) && json.Valid([]byte("{"+strings.TrimSuffix(trimmed, ",")+"}")):
		known = s.addJSON(r, "{"+trimmed)
	case strings.Contains(raw, " [s=") && findTimeOfDay(raw) >= 0 && !hasKeyword(raw): // the heading of journalctl -o verbose
		s.endRecord(r)
		r.date, known = parseTime(raw)
		r.keys, r.isJournal = []string{"heading"}, true
	case raw[0] == '}':
		s.endRecord(r)
		return false
	case r.isJournal && len(r.texts) < maxFields: // a message of several lines
		r.texts = append(r.texts, trimmed)
	default:
		if hasKeyword(raw) {
			s.endRecord(r)
		}
		return false
	}
	if known {
		s.linesToRead = maxFields
	}
	return true
}

func isJournalKey(key string) bool {
	return key != "" && strings.Trim(key, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == ""
}

// isJSONMember takes the start of `"KEY": VALUE`.
func isJSONMember(s string) bool {
	rest, quoted := strings.CutPrefix(s, `"`)
	_, rest, _ = strings.Cut(rest, `"`)
	return quoted && strings.HasPrefix(strings.TrimLeft(rest, " "), ":")
}
