package nodes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"gpu_node_exporter/internal/sys/jsonfile"
	"gpu_node_exporter/internal/sys/text"
)

const (
	// exporters finds this exporter's targets under any job name, and those that are down for up to a day.
	exporters = `group by (job, instance) (last_over_time(gpunode_build_info[1d]))`
	// maxAnswerMebibytes allows for Kubernetes, whose targets have kilobytes of labels each.
	maxAnswerMebibytes = 512
)

type labels struct{ Job, Instance string }

type targetList struct {
	ActiveTargets []struct {
		Labels                        labels
		ScrapePool, ScrapeURL, Health string
	}
}

type vector struct{ Result []struct{ Metric labels } }

// FromPrometheus returns the targets that are this exporter. In a scrape pool that has no other kind, that includes those which have never answered.
func FromPrometheus(ctx context.Context, client *http.Client, server string) (nodes []Node, err error) {
	if !strings.Contains(server, "://") {
		server = "http://" + server
	}
	known, err := get[vector](ctx, client, server, "/api/v1/query?query="+url.QueryEscape(exporters))
	if err != nil {
		return nil, err
	}
	targets, err := get[targetList](ctx, client, server, "/api/v1/targets?state=active")
	if err != nil {
		return nil, err
	}
	ours, poolsWithOurs, poolsWithOthers, seen := map[labels]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, series := range known.Result {
		ours[series.Metric] = true
	}
	for _, t := range targets.ActiveTargets {
		poolsWithOurs[t.ScrapePool] = poolsWithOurs[t.ScrapePool] || ours[t.Labels]
		poolsWithOthers[t.ScrapePool] = poolsWithOthers[t.ScrapePool] || !ours[t.Labels] && t.Health == "up"
	}
	for _, t := range targets.ActiveTargets {
		u, err := url.Parse(t.ScrapeURL)
		if err == nil && !seen[u.Host] && (ours[t.Labels] || poolsWithOurs[t.ScrapePool] && !poolsWithOthers[t.ScrapePool]) {
			seen[u.Host], nodes = true, append(nodes, Node{text.Printable(cmp.Or(t.Labels.Instance, u.Host)), url.URL{Scheme: u.Scheme, Host: u.Host}})
		}
	}
	switch {
	case len(nodes) == 0:
		return nil, errors.New("it has no target that has exported gpunode_build_info")
	case len(nodes) > Max:
		return nil, errTooMany
	default:
		return nodes, nil
	}
}

func get[T vector | targetList](ctx context.Context, client *http.Client, server, route string) (data T, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(server, "/")+route, nil)
	if err != nil {
		return data, errors.New("it is not a URL such as http://localhost:9090")
	}
	response, err := client.Do(request)
	if err != nil {
		return data, err
	}
	defer func() { _ = response.Body.Close() }()
	content, err := jsonfile.ReadAtMost(response.Body, maxAnswerMebibytes)
	if err != nil {
		return data, fmt.Errorf("its answer %w", err)
	}
	var answer struct {
		Status, Error string
		Data          T
	}
	if json.Unmarshal(content, &answer) != nil || answer.Status != "success" {
		return data, fmt.Errorf("its answer to %s is not one of Prometheus's API: %s %.200s", request.URL.Path, response.Status, answer.Error)
	}
	return answer.Data, nil
}
