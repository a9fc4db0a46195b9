.PHONY: test-browser

# It finds Chromium on PATH or in $CHROMIUM, and leaves screenshots in .tools/screenshots.
test-browser: build
	$(GO_TEST) -tags=browser ./internal/test/e2e/browser
