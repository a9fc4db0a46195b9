.PHONY: demo test-alerts

# The demo builds Prometheus and Alertmanager itself, so that the exporter need not wait for them.
demo: build bin/simnode bin/demo
	@exec bin/demo $(FLAGS)

bin/demo: FORCE
	go build -o $@ ./fixtures/demo

test-alerts: build bin/demo bin/simnode $(addprefix .tools/bin/,prometheus promtool promtool2 vmalert-tool alertmanager grafana-lists)
	$(GO_TEST) -tags=alerts -parallel=8 ./internal/test/e2e/alerts

generate::
	$(GO_TEST) ./alerts/gen -update
	$(GO_TEST) ./alerts -update
	$(GO_TEST) ./dashboards/gen -update
