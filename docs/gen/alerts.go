package gen

import (
	"io/fs"
	"regexp"
	"strings"
)

// described matches the comment, in lines that start with "#:", that stands before the first rule of an alert.
var described = regexp.MustCompile(`(?m)((?:^ *#:.*\n)+) *- alert: (\w+)`)

var commentMark = regexp.MustCompile(`(?m)^ *#: ?`)

type alert struct{ Name, Text string }

// Alerts writes the reference of alerts from the templates of the rules.
func Alerts(rules fs.FS) (string, error) {
	paths, err := fs.Glob(rules, "*.rules.tmpl")
	if err != nil {
		return "", err
	}
	byFile := map[string][]alert{}
	for _, path := range paths {
		content, err := fs.ReadFile(rules, path)
		if err != nil {
			return "", err
		}
		name := strings.TrimSuffix(path, ".rules.tmpl")
		for _, match := range described.FindAllStringSubmatch(string(content), -1) {
			byFile[name] = append(byFile[name], alert{match[2], commentMark.ReplaceAllString(match[1], "")})
		}
	}
	var out strings.Builder
	err = templates.ExecuteTemplate(&out, "alerts", byFile)
	return out.String(), err
}
