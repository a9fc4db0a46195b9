package status

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"os"
	"strings"
	"sync"

	"github.com/prometheus/common/version"

	"gpu_node_exporter/internal/sys/text"
)

// The style and the scripts are sent inside each page, which so needs no other file, under any path.
var (
	//go:embed page.css
	style string
	//go:embed scripts templates
	files embed.FS
)

// script has each file after those that it uses.
var script = sync.OnceValue(func() string {
	var all []byte
	for _, name := range []string{"trace", "bursts", "paint", "plots", "gestures", "live", "main"} {
		source, _ := files.ReadFile("scripts/" + name + ".js") // it is embedded
		all = append(all, source...)
	}
	return string(all)
})

var templates = sync.OnceValue(func() *template.Template {
	functions := template.FuncMap{
		"list":    func(values ...string) []string { return values },
		"cell":    func(label, value string) cell { return cell{label, value} },
		"count":   text.Count[int],
		"phrases": phrases,
	}
	return template.Must(template.New("page").Funcs(functions).ParseFS(files, "templates/*.html"))
})

// securityPolicy lets only our own style and script run, and lets them ask only us.
var securityPolicy = sync.OnceValue(func() string {
	hash := func(source string) string {
		sum := sha256.Sum256([]byte(source))
		return " 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	return "default-src 'none'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'" +
		"; style-src" + hash(style) + "; script-src" + hash(script())
})

type document struct {
	// Title is empty for the main page.
	Title, Host, Version, MetricsLink string
	Style                             template.CSS
	Script                            template.JS
	Main                              template.HTML
}

// renderDocument takes a main part that render gave.
func renderDocument(title, metricsPath, main string) string {
	host, _ := os.Hostname() // the page does without
	return render("document", document{
		Title: title, Host: text.Printable(host), Version: version.Version, MetricsLink: "." + metricsPath,
		Style: template.CSS(style), Script: template.JS(script()), Main: template.HTML(main),
	})
}

func render[T document | view | incidentPage](name string, data T) string {
	var page strings.Builder
	if err := templates().ExecuteTemplate(&page, name, data); err != nil {
		return template.HTMLEscapeString("The page could not be written: " + err.Error())
	}
	return page.String()
}
