package state

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// forgetFileName is where users name the parts that were removed on purpose.
const forgetFileName = "forget"

// ForgetRequest is one writing of that file. It is zero if there is none.
type ForgetRequest struct {
	Names   []string
	written time.Time
}

// Equal tells a request that has been carried out from a new one with the same names.
func (r ForgetRequest) Equal(other ForgetRequest) bool {
	return r.written.Equal(other.written) && slices.Equal(r.Names, other.Names)
}

// ReadForget returns the request that is waiting.
func ReadForget(dir string) (ForgetRequest, error) {
	content, written, err := readFile(filepath.Join(dir, forgetFileName), maxMebibytes)
	if errors.Is(err, fs.ErrNotExist) {
		return ForgetRequest{}, nil
	} else if err != nil {
		return ForgetRequest{}, err
	}
	return ForgetRequest{Names: strings.Fields(string(content)), written: written}, nil
}

// ClearForget removes the file of a request that has been carried out, unless it holds another by now.
func ClearForget(dir string, done ForgetRequest) error {
	waiting, err := ReadForget(dir)
	if err != nil || !waiting.Equal(done) {
		return err
	}
	return os.Remove(filepath.Join(dir, forgetFileName))
}
