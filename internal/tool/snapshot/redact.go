package snapshot

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"gpu_node_exporter/internal/sys/text"
)

// What identifies a machine wherever it stands: a UUID, and a GUID as sysfs spells it or as it ends a device's name.
const uuidShape, guidShape = `[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`, `[0-9a-f]{4}(?::[0-9a-f]{4}){3}|[0-9a-f]{16}\b`

var (
	// uuidOrGUID also matches a number after 0x, so as to pass it over.
	uuidOrGUID = text.Regexp(`(?i)` + uuidShape + `|0x[0-9a-f]+|` + guidShape)
	// processName is how an Xid names its process, which is often named after its job.
	processName = text.Regexp(`\bname=[^,]*`)
	// switchName is how evidence names a switch, whose name may hold any character and be in no field any more.
	switchName = text.Regexp(`cabled to (.*?) port \d+ \(GUID `)
	// macName is an interface that is named after its MAC address.
	macName = text.Regexp(`^enx[0-9a-f]{12}`)
	word    = text.Regexp(`[\w.-]*\w`)
)

// minNameInText spares free text a name such as job "7", which would match any 7.
const minNameInText = 4

// Redact returns a copy without what identifies the machine and its users. Equal values stay equal, and others distinct.
//
// A field's redact tag gives the kind of name that it holds. Those of kind "text" are searched for the names of all others.
func (f *File) Redact() (*File, error) {
	// The readings share parts with each other and with their sources, which a trip through JSON parts.
	content, err := json.Marshal(f)
	if err != nil {
		return nil, err
	}
	f = &File{}
	if err := json.Unmarshal(content, f); err != nil {
		return nil, err
	}
	r := &redactor{aliases: map[string]string{}, counts: map[string]int{}, names: map[string]string{}}
	rewriteStrings(reflect.ValueOf(f), "", r.redactField)
	rewriteStrings(reflect.ValueOf(f), "", r.redactText)
	f.Redacted = true
	return f, nil
}

type redactor struct {
	// aliases is by kind and value, and counts by kind.
	aliases map[string]string
	counts  map[string]int
	// names holds the aliases that free text is searched for.
	names map[string]string
}

// alias is the same for the same value. Counting, unlike a hash, gives nothing away.
func (r *redactor) alias(kind, value string, spell func(int) string) string {
	key := kind + " " + value
	if r.aliases[key] == "" {
		r.counts[kind]++
		r.aliases[key] = spell(r.counts[kind])
	}
	return r.aliases[key]
}

func (r *redactor) redactField(kind, value string) string {
	switch {
	case value == "":
		return ""
	case kind == "netdev" && !macName().MatchString(value), kind == "", kind == "text":
		return r.redactIDs(value)
	case (kind == "uuid" || kind == "guid") && uuidOrGUID().MatchString(value):
		return r.redactIDs(value)
	}
	alias := r.alias(kind, value, func(n int) string { return fmt.Sprintf("%s-%d", kind, n) })
	if len(value) >= minNameInText {
		r.names[value] = alias
	}
	if short, _, qualified := strings.Cut(value, "."); kind == "host" && qualified {
		r.names[short] = alias
	}
	return alias
}

// redactIDs keeps each one's shape, and leaves the zeros that stand for none.
func (r *redactor) redactIDs(value string) string {
	return uuidOrGUID().ReplaceAllStringFunc(value, func(id string) string {
		digits := strings.ToLower(strings.NewReplacer(":", "", "-", "").Replace(id))
		switch {
		case strings.HasPrefix(digits, "0x"), strings.Trim(digits, "0") == "":
			return id
		case strings.Contains(id, "-"):
			return r.alias("uuid", digits, func(n int) string { return fmt.Sprintf("ffffffff-ffff-4fff-8fff-%012x", n) })
		}
		alias := r.alias("guid", digits, func(n int) string { return fmt.Sprintf("ffff:ffff:ffff:%04x", n) })
		if !strings.Contains(id, ":") {
			return strings.ReplaceAll(alias, ":", "")
		}
		return alias
	})
}

func (r *redactor) redactText(kind, value string) string {
	if kind != "text" {
		return value
	}
	value = switchName().ReplaceAllStringFunc(value, func(phrase string) string {
		name := switchName().FindStringSubmatch(phrase)[1]
		return strings.Replace(phrase, "to "+name, "to "+r.redactField("switch", name), 1)
	})
	return word().ReplaceAllStringFunc(processName().ReplaceAllString(value, "name=process"), func(w string) string {
		if alias, found := r.names[w]; found {
			return alias
		}
		return w
	})
}

// rewriteStrings applies rewrite to every string and map key under v, with the redact tag of the field that holds it.
func rewriteStrings(v reflect.Value, kind string, rewrite func(kind, value string) string) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(rewrite(kind, v.String()))
	case reflect.Pointer:
		if !v.IsNil() {
			rewriteStrings(v.Elem(), kind, rewrite)
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			rewriteStrings(v.Index(i), kind, rewrite)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				rewriteStrings(value, field.Tag.Get("redact"), rewrite)
			}
		}
	case reflect.Map:
		if v.IsNil() {
			return
		}
		rewritten := reflect.MakeMap(v.Type())
		for oldKey, oldValue := range v.Seq2() {
			key, value := reflect.New(oldKey.Type()).Elem(), reflect.New(oldValue.Type()).Elem()
			key.Set(oldKey)
			value.Set(oldValue)
			rewriteStrings(key, kind, rewrite)
			rewriteStrings(value, kind, rewrite)
			rewritten.SetMapIndex(key, value)
		}
		v.Set(rewritten)
	default:
	}
}
