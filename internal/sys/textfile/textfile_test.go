package textfile

import (
	"compress/gzip"
	"io"
	"strings"
	"testing"
)

func gzipped(s string) string {
	var out strings.Builder
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, s)
	_ = w.Close()
	return out.String()
}

func TestOpen(t *testing.T) {
	for saved, want := range map[string]string{
		"": "", "ab": "ab", "\ufeffab": "ab", "\xff\xfea\x00b\x00": "ab", "\xfe\xff\x00a\x00b": "ab", "a\xffb\x00": "a\xffb\x00",
		gzipped("ab"): "ab", gzipped(gzipped("\ufeffab")): "ab",
	} {
		r, err := Open(strings.NewReader(saved))
		if err != nil {
			t.Fatalf("%q: %v", saved, err)
		}
		if got, err := io.ReadAll(r); string(got) != want || err != nil {
			t.Errorf("%q gave %q, %v", saved, got, err)
		}
	}
}

func TestOtherArchivesAreNamed(t *testing.T) {
	for head, want := range map[string]string{
		"\xfd7zXZ\x00": "xzcat", "\x28\xb5\x2f\xfd": "zstdcat", "BZh91AY&SY": "bzcat", "PK\x03\x04": "zip", "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1": "workbook",
		"\x1f\x8b\x01": "damaged gzip", gzipped(gzipped(gzipped("ab"))): "too many times",
	} {
		if _, err := Open(strings.NewReader(head + strings.Repeat("\x00", 600))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", head, err)
		}
	}
}

func TestStripFormatting(t *testing.T) {
	if got := StripFormatting([]byte("\x1b[1;33ma\x1b[0m\u00a0b\n\ufeffc")); string(got) != "a b\nc" {
		t.Errorf("got %q", got)
	}
}
