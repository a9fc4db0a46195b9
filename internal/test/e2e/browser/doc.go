// Package browser tests the exporter's pages in Chromium. Run it with make test-browser.
package browser
