package status

import (
	"fmt"
	"html"
	"strings"

	"gpu_node_exporter/internal/sys/text"
)

// markup is HTML. A string that is not a constant becomes it only through plain.
type markup string

// absent stands for a value that was not read.
const absent markup = `<span class="absent" title="not read">–</span>`

func plain[S ~string](s S) markup { return markup(html.EscapeString(text.Printable(string(s)))) }

func plainf(format string, values ...any) markup { return plain(fmt.Sprintf(format, values...)) }

// known is plain for a string that is empty when unknown.
func known(s string) markup {
	if s == "" {
		return absent
	}
	return plain(s)
}

// quantity shows a value in a multiple of its base unit.
func quantity(format string, value *float64, unit float64) markup {
	if value == nil {
		return absent
	}
	return plainf(format, *value/unit)
}

func attribute(name markup, value string) markup { return " " + name + `="` + plain(value) + `"` }

// element takes a tag's name and attributes, such as `p class="note"`.
func element(tag markup, children ...markup) markup {
	name, _, _ := strings.Cut(string(tag), " ")
	return "<" + tag + ">" + join(children) + "</" + markup(name) + ">"
}

func join(parts []markup) markup {
	var all strings.Builder
	for _, part := range parts {
		all.WriteString(string(part))
	}
	return markup(all.String())
}

func each(tag markup, contents ...markup) markup {
	elements := make([]markup, len(contents))
	for i, content := range contents {
		elements[i] = element(tag, content)
	}
	return join(elements)
}

func table(rows []markup, headings ...markup) markup {
	return element(`div class="scroll"`, element("table", element("thead", element("tr", each(`th scope="col"`, headings...))), element("tbody", rows...)))
}

func section(id, heading markup, content ...markup) markup {
	return element(`section id="`+id+`"`, element("h2", heading), join(content)) + "\n"
}

func note(content ...markup) markup { return element(`p class="note"`, content...) }

// badge is a word in the colour of a severity or a status.
func badge[S ~string](level S, word markup) markup {
	return element("span"+attribute("class", "badge "+string(level)), word)
}
