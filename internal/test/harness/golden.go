package harness

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/simnode"
)

var update = flag.Bool("update", false, "rewrite the golden and generated files")

// Golden compares text with a file of the repository, or with -update rewrites the file.
func Golden(t testing.TB, name, got string) {
	t.Helper()
	path := filepath.Join(simnode.Repository(), name)
	if *update {
		Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		Check(t, os.WriteFile(path, []byte(got), 0o644))
	}
	gotLines, wantLines := strings.Split(got, "\n"), strings.Split(string(Must(os.ReadFile(path))(t)), "\n")
	for i := range max(len(gotLines), len(wantLines)) {
		if i >= len(gotLines) || i >= len(wantLines) || gotLines[i] != wantLines[i] {
			t.Fatalf("%s is stale from line %d on; if the change is meant, run make generate\n got: %s\nwant: %s",
				name, i+1, gotLines[min(i, len(gotLines)-1)], wantLines[min(i, len(wantLines)-1)])
		}
	}
}

var generatedSection = regexp.MustCompile(`(?s)^(.*make generate writes what follows[^\n]*\n).*?([^\n]*end of generated text.*)$`)

// GoldenSection is Golden for the lines of a file between "make generate writes what follows" and "end of generated text".
func GoldenSection(t testing.TB, name, got string) {
	t.Helper()
	parts := generatedSection.FindStringSubmatch(string(Must(os.ReadFile(filepath.Join(simnode.Repository(), name)))(t)))
	if parts == nil {
		t.Fatalf("%s has no generated section", name)
	}
	Golden(t, name, parts[1]+got+parts[2])
}
