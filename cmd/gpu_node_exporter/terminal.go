package main

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"gpu_node_exporter/internal/sys/color"
	"gpu_node_exporter/internal/sys/text"
)

// takesEscapes reports whether a file is a terminal that understands ANSI sequences.
func takesEscapes(file *os.File) bool {
	_, err := unix.IoctlGetTermios(int(file.Fd()), unix.TCGETS)
	return err == nil && os.Getenv("TERM") != "dumb"
}

// colored marks a file for color.For, unless it is not a terminal or NO_COLOR is set.
func colored(file *os.File) io.Writer {
	if os.Getenv("NO_COLOR") == "" && takesEscapes(file) {
		return color.Terminal{Writer: file}
	}
	return file
}

// progressLine returns what rewrites one line of standard error, if that is a terminal.
func progressLine() func(string) {
	if !takesEscapes(os.Stderr) {
		return func(string) {}
	}
	return func(line string) { fmt.Fprint(os.Stderr, "\r\x1b[K", text.Printable(line)) }
}

// printError keeps to one line, whatever a file or a device has put into the error.
func printError(err error) { printErrorAs(color.Red, err) }

// warn prints errors that affect only a part of a command's result.
func warn(errs ...error) {
	for _, err := range errs {
		if err != nil {
			printErrorAs(color.Yellow, err)
		}
	}
}

func printErrorAs(style color.Style, err error) {
	fmt.Fprintln(os.Stderr, color.For(colored(os.Stderr)).Paint(style, program+":"), text.Printable(err.Error()))
}
