package runfile

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strings"
)

// Two writers of one file, a crash and logrotate's copytruncate all leave runs of NUL bytes.
const maxNULBytes = 256 << 20

var (
	errTooManyNULs = fmt.Errorf("it has more than %d MiB of NUL bytes", maxNULBytes>>20)

	nulAfterCell = regexp.MustCompile(`\x00+([,;|"\t]|\s*$)`)
)

// nulSqueezer shortens each run of NUL bytes to one, so that a run does not count towards a line's length.
type nulSqueezer struct {
	io.Reader
	inRun bool
	count int
}

func (s *nulSqueezer) Read(buffer []byte) (int, error) {
	for {
		n, err := s.Reader.Read(buffer)
		kept := s.squeeze(buffer[:n])
		if s.count > maxNULBytes {
			return 0, errTooManyNULs
		}
		if kept > 0 || n == 0 || err != nil {
			return kept, err
		}
	}
}

func (s *nulSqueezer) squeeze(data []byte) (kept int) {
	nuls := bytes.Count(data, []byte{0})
	if s.count += nuls; nuls == 0 {
		s.inRun = s.inRun && len(data) == 0
		return len(data)
	}
	for _, b := range data {
		if b != 0 || !s.inRun {
			data[kept] = b
			kept++
		}
		s.inRun = b == 0
	}
	return kept
}

// afterNULs drops what stands before a hole in a line: joined to what follows, it could make a number that nobody wrote.
func afterNULs(text string) string {
	text = nulAfterCell.ReplaceAllString(text, "$1")
	return text[strings.LastIndexByte(text, 0)+1:]
}
