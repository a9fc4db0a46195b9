// Package jsonfile has what the versioned JSON files share.
package jsonfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// ReadAtMost stops as soon as there is more than a limit, in MiB. An error follows the file's name.
func ReadAtMost(r io.Reader, mebibytes int) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(r, int64(mebibytes)<<20+1))
	if len(content) > mebibytes<<20 {
		return nil, fmt.Errorf("is larger than %d MiB", mebibytes)
	}
	if err != nil {
		return nil, fmt.Errorf("could not be read to its end: %w", err)
	}
	return content, nil
}

// Version reads that alone, since a newer format may not fit this release's types. An error follows the file's name.
func Version(content []byte, newest int) (int, error) {
	var header struct{ Version int }
	if err := json.Unmarshal(content, &header); err != nil {
		return 0, Damaged(err)
	}
	if header.Version < 1 {
		return 0, Damaged(errors.New("it has no version"))
	}
	if header.Version > newest {
		return 0, fmt.Errorf("is of version %d, from a newer release; this one reads up to %d", header.Version, newest)
	}
	return header.Version, nil
}

// Damaged makes an error that follows the file's name.
func Damaged(cause error) error { return fmt.Errorf("is damaged: %w", cause) }
