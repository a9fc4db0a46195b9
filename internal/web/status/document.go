package status

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"sync"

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
	//go:embed traffic.html
	trafficSection string
)

// securityPolicy lets only our own style and scripts run, and lets them ask only us.
var securityPolicy = sync.OnceValue(func() string {
	hash := func(source string) string {
		sum := sha256.Sum256([]byte(source))
		return " 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	return "default-src 'none'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'" +
		"; style-src" + hash(style) + "; script-src" + hash(plotScript) + hash(refreshScript)
})

func renderDocument(host, metricsPath string, report markup) markup {
	head := element("head",
		`<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">`,
		element("title", plain(host), " · gpu_node_exporter"), element("style", markup(style)))
	header := element("header", element("h1", plain(host)),
		element("nav", "gpu_node_exporter ", plain(version.Version), " · ", element(`a id="metrics"`+attribute("href", "."+metricsPath), "Metrics")))
	return "<!doctype html>\n" + element(`html lang="en"`, head, element("body",
		header, `<p id="stale" role="alert" hidden></p>`, element("main", report),
		each("script", markup(plotScript), markup(refreshScript))))
}
