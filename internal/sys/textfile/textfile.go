// Package textfile opens the files that users hand over, however they were saved.
package textfile

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/gabriel-vasile/mimetype"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// sniffBytes holds the signature of every format in unpackAdvice.
	sniffBytes = 16
	// maxGzipLayers allows for a browser that gzips a download again.
	maxGzipLayers = 2
)

var unpackAdvice = map[string]string{
	"application/gzip":          "it is gzipped too many times: pipe it through zcat",
	"application/x-xz":          "it is compressed with xz: pipe it through xzcat",
	"application/zstd":          "it is compressed with zstd: pipe it through zstdcat",
	"application/x-bzip2":       "it is compressed with bzip2: pipe it through bzcat",
	"application/zip":           "it is a zip archive or a workbook: unpack it, or save it as text",
	"application/x-ole-storage": "it is a workbook or a document: save it as text",
}

// Open undoes gzip and then calls Decode. It refuses other archives, with advice.
func Open(r io.Reader) (io.Reader, error) {
	for layer := 0; ; layer++ {
		buffered := bufio.NewReaderSize(r, 64<<10)
		head, err := buffered.Peek(sniffBytes)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		format := mimetype.Detect(head).String()
		if format != "application/gzip" || layer == maxGzipLayers {
			if advice, packed := unpackAdvice[format]; packed {
				return nil, errors.New(advice)
			}
			return Decode(buffered), nil
		}
		if r, err = gzip.NewReader(buffered); err != nil {
			return nil, fmt.Errorf("damaged gzip data: %w", err)
		}
	}
}

// Decode respects a byte-order mark, as Windows writes one, and passes anything else unchanged.
func Decode(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// ansiColors includes the "erase to end of line" with which grep follows each color.
var ansiColors = regexp.MustCompile("\x1b\\[[0-9;]*[mK]")

// StripFormatting is StripStyle, and also takes out the byte-order marks of files that were joined.
func StripFormatting(lines []byte) []byte { return replace(StripStyle(lines), "\ufeff", "") }

// StripStyle takes out a terminal's colors, and the no-break spaces of text pasted from a web page.
func StripStyle(lines []byte) []byte {
	if bytes.IndexByte(lines, '\x1b') >= 0 {
		lines = ansiColors.ReplaceAll(lines, nil)
	}
	return replace(lines, "\u00a0", " ")
}

// replace copies only if it must.
func replace(lines []byte, old, with string) []byte {
	if !bytes.Contains(lines, []byte(old)) {
		return lines
	}
	return bytes.ReplaceAll(lines, []byte(old), []byte(with))
}
