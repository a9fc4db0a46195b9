package nodes

import (
	"strings"
	"testing"
)

var defaults = Defaults{"http", 10940}

func urlsOf(nodes []Node, err error) string {
	if err != nil {
		return "error"
	}
	var urls []string
	for _, n := range nodes {
		urls = append(urls, strings.TrimSuffix(strings.TrimPrefix(n.URL.String(), "http://"), ":10940"))
	}
	return strings.Join(urls, " ")
}

var lists = map[string]string{
	"gpu[008-011,20]": "gpu008 gpu009 gpu010 gpu011 gpu20", "gpu[9-011]": "gpu9 gpu10 gpu11", "r[1-2]n[01-02]": "r1n01 r1n02 r2n01 r2n02",
	"gpu[1-2]-ib:9400, a b,a": "gpu1-ib:9400 gpu2-ib:9400 a b", "[::1]:9400,::2,192.0.2.[1-2]": "[::1]:9400 [::2] 192.0.2.1 192.0.2.2",
	"https://gpu[1-2]:9400": "https://gpu1:9400 https://gpu2:9400",
	"gpu[3-1]":              "error", "g[1-70000]": "error", "g[1-999]n[1-999]": "error", "gpu[1-": "error", "gpu[]": "error", "": "error",
	"a:0": "error", "a:x": "error", "user@a": "error", "a/b": "error", "-a": "error", "ftp://a": "error", "g[0-4294967295]": "error",
}

func TestHostLists(t *testing.T) {
	for list, want := range lists {
		if got := urlsOf(defaults.FromList(list)); got != want {
			t.Errorf("%q: got %q, want %q", list, got, want)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for content, want := range map[string]string{
		"Weekly report\nnode\ngpu1\n": "error",
		"a1\nb[2-3]":                  "a1 b2 b3", "\ufeffa1 \r\n\r\nb2\r": "a1 b2", "# rack 4\na1 # new\nb2": "a1 b2", "a1 slots=8\nb2 slots=8\n": "a1 b2",
		"NODELIST\n\"a1\";\n'b2',\n": "a1 b2", "nodes:\n  - a1\n  - b2\n": "a1 b2", "\xff\xfea\x001\x00": "a1", "node1\nhost2": "node1 host2",
		"host,rack\na1,4\n": "error", "# nothing\n": "error", "a1\nb2 (down)\n": "error",
	} {
		if got := urlsOf(defaults.FromFile(strings.NewReader(content))); got != want {
			t.Errorf("%q: got %q, want %q", content, got, want)
		}
	}
}

func FuzzFromFile(f *testing.F) {
	for list := range lists {
		f.Add(list)
	}
	f.Fuzz(func(t *testing.T, content string) {
		nodes, err := defaults.FromFile(strings.NewReader(content))
		if len(nodes) > Max || (err == nil) != (len(nodes) > 0) {
			t.Errorf("%d nodes, and %v", len(nodes), err)
		}
	})
}
