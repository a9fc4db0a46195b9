package gen

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
)

func TestEachLinkOfTheManualLeadsSomewhere(t *testing.T) {
	link, heading, punctuation := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`), regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\w -]`)
	pages := append(harness.Must(filepath.Glob("../*.md"))(t), harness.Must(filepath.Glob("../../*.md"))(t)...)
	for _, page := range pages {
		for _, match := range link.FindAllStringSubmatch(string(harness.Must(os.ReadFile(page))(t)), -1) {
			target, anchor := filepath.Join(filepath.Dir(page), match[1]), match[2]
			if match[1] == "" {
				target = page
			}
			_, err := os.Stat(target)
			found := err == nil && anchor == ""
			if err == nil && anchor != "" {
				for _, title := range heading.FindAllStringSubmatch(string(harness.Must(os.ReadFile(target))(t)), -1) {
					found = found || anchor == strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-")
				}
			}
			if !found {
				t.Errorf("%s: %s leads nowhere", page, match[0])
			}
		}
	}
}
