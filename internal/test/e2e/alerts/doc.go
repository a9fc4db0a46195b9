// Package alerts proves the rules, alertmanager.yml, the dashboards and the demo with the real programs.
// What needs more than Prometheus 3's promtool has the build tag alerts.
package alerts
