package status

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"strings"
	"sync"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/text"

	"github.com/prometheus/common/version"
)

// These are sent inside the page, which so needs no other file, under any path.
var (
	//go:embed page.css
	style string
	//go:embed page.js
	refreshScript string
	//go:embed plot.js
	plotScript string
)

//go:embed page.html
var pageTemplate string

var templates = sync.OnceValue(func() *template.Template {
	list := func(values ...string) []string { return values }
	return template.Must(template.New("page").Funcs(template.FuncMap{"list": list}).Parse(pageTemplate))
})

// securityPolicy lets only our own style and scripts run, and lets them ask only us.
var securityPolicy = sync.OnceValue(func() string {
	hash := func(source string) string {
		sum := sha256.Sum256([]byte(source))
		return " 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	return "default-src 'none'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'" +
		"; style-src" + hash(style) + "; script-src" + hash(plotScript) + hash(refreshScript)
})

type document struct {
	Host, Version, MetricsLink string
	Style                      template.CSS
	Scripts                    []template.JS
	Sections                   template.HTML
}

// renderDocument takes what renderSections gave.
func renderDocument(host, metricsPath, sections string) string {
	return render("document", document{
		Host: text.Printable(host), Version: version.Version, MetricsLink: "." + metricsPath,
		Style: template.CSS(style), Scripts: []template.JS{template.JS(plotScript), template.JS(refreshScript)}, Sections: template.HTML(sections),
	})
}

func renderSections(e *model.Evaluation) string { return render("sections", newView(e)) }

func render[T document | view](name string, data T) string {
	var page strings.Builder
	if err := templates().ExecuteTemplate(&page, name, data); err != nil {
		return template.HTMLEscapeString("The page could not be written: " + err.Error())
	}
	return page.String()
}
