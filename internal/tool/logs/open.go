package logs

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"gpu_node_exporter/internal/sys/text"
)

// packedFormats are those in which logs come that we do not unpack.
var packedFormats = []struct{ magic, advice string }{
	{"\xfd7zXZ\x00", "it is compressed with xz: pipe it through xzcat"},
	{"\x28\xb5\x2f\xfd", "it is compressed with zstd: pipe it through zstdcat"},
	{"BZh9", "it is compressed with bzip2: pipe it through bzcat"},
	{"PK\x03\x04", "it is a zip archive: unpack it first"},
	{"LPKSHHRH", "it is a binary journal: pipe it through journalctl -k --file"},
}

// plainText undoes gzip and the encodings of Windows.
func plainText(r io.Reader) (io.Reader, error) {
	const maxLayers = 2 // a browser may gzip a download again
	for layer := 0; ; layer++ {
		buffered := bufio.NewReaderSize(r, 64<<10)
		head, err := buffered.Peek(8)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		for _, format := range packedFormats {
			if bytes.HasPrefix(head, []byte(format.magic)) {
				return nil, fmt.Errorf("no log: %s", format.advice)
			}
		}
		if layer == maxLayers || !bytes.HasPrefix(head, []byte("\x1f\x8b")) {
			return text.UTF8(buffered), nil
		}
		if r, err = gzip.NewReader(buffered); err != nil {
			return nil, fmt.Errorf("damaged gzip data: %w", err)
		}
	}
}
