package checks

import (
	"regexp"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
)

// ofKind expects too many GPUs of every node, and the right number of one model.
func ofKind(gpuModel string) func(*node) {
	return func(n *node) {
		n.options.Expect.GPUs = 2 * nodeSize
		n.options.Kinds = []health.NodeKind{
			{Host: regexp.MustCompile("another"), Expect: health.Expectations{GPUs: 3 * nodeSize}},
			{GPUModel: regexp.MustCompile(gpuModel), Expect: health.Expectations{GPUs: nodeSize}},
		}
	}
}

var kindScenarios = map[string]scenario{
	"a node's own kind counts":                  {is("", ofKind("Test GPU")), is("many?no_library", ofKind("Test GPU"), detached(model.NVMLNoLibrary)).restarted()},
	"without one, what is expected of all does": {is("gpu_missing", ofKind("Other GPU"))},
	"a flag wins over a kind":                   {is("gpu_missing", ofKind("Test GPU"), expectsGPUs(nodeSize+1))},
	"a kind that cannot be told drains nothing": {is("many?no_library", ofKind("Test GPU"), detached(model.NVMLNoLibrary))},
}
