// Package color highlights text for a terminal.
package color

import (
	"io"

	"gpu_node_exporter/internal/sys/text"
)

// Terminal marks a writer that shows colors. Any other gets plain text.
type Terminal struct{ io.Writer }

// Style is the parameters of an ANSI sequence. They keep to the basic colors, which follow the user's theme.
type Style string

const (
	Plain   Style = ""
	Bold    Style = "1"
	Red     Style = "1;31"
	Green   Style = "32"
	Yellow  Style = "33"
	Magenta Style = "35"
	Cyan    Style = "36"
)

const (
	escape = "\x1b["
	reset  = escape + "0m"
)

// OfStatus gives the style of a verdict, a severity or a test's result.
func OfStatus[S ~string](status S) Style {
	switch status {
	case "critical", "fail":
		return Red
	case "warning", "warn":
		return Yellow
	case "ok", "pass":
		return Green
	case "unknown":
		return Magenta
	case "advice":
		return Cyan
	default:
		return Plain
	}
}

// Palette paints text, or leaves it plain.
type Palette struct{ enabled bool }

func For(w io.Writer) Palette {
	_, enabled := w.(Terminal)
	return Palette{enabled}
}

// Paint also makes s printable, so that a log or a device cannot add sequences of its own.
func (p Palette) Paint(style Style, s string) string {
	s = text.Printable(s)
	if !p.enabled || style == Plain || s == "" {
		return s
	}
	return escape + string(style) + "m" + s + reset
}
