package kubernetes

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/text"
	"gpu_node_exporter/internal/verdict"
)

const (
	component = "gpu-node-exporter"
	// overallCondition is also the one that node-problem-detector sets with our plugin.
	overallCondition = "GPUNodeUnhealthy"
	maxMessageBytes  = 1000
	// maxNameBytes leaves room for an incident's id and start in an event's name.
	maxNameBytes = 200
)

// categoryConditions are named as the alerts are. Controllers match them, so none is ever renamed.
var categoryConditions = map[health.Category]string{
	health.GPULost: "GPUNodeGPULost", health.Driver: "GPUNodeDriverFault", health.Fabric: "GPUNodeFabricFault",
	health.Port: "GPUNodePortFault", health.Hardware: "GPUNodeHardwareFault",
}

// condition is true for a fault.
type condition struct {
	conditionState
	Heartbeat  time.Time `json:"lastHeartbeatTime,omitzero"`
	Transition time.Time `json:"lastTransitionTime,omitzero"`
}

type conditionState struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// conditionsOf has nothing in it that changes while the findings stay, such as a count in their evidence: each change is a write to etcd.
func conditionsOf(v verdict.Verdict, owners *model.OwnersReading, policy verdict.Policy) []conditionState {
	overall := v.Decide(policy)
	states := []conditionState{stateOf(overallCondition, overall), rebootState(overall, owners)}
	if v.Maintenance != nil || v.Has(model.CheckRepairUnfinished) || v.Has(model.CheckRepairFailed) {
		states[1] = conditionState{rebootCondition, "False", "UnderRepairOrMaintenance", overall.Summary}
	}
	for _, category := range health.Categories {
		states = append(states, stateOf(categoryConditions[category], v.Decide(policy, category)))
	}
	return states
}

func stateOf(conditionType string, d verdict.Decision) conditionState {
	switch d.State {
	case verdict.Unhealthy:
		return conditionState{conditionType, "True", camelCase(d.Findings[0].Check), text.Shorten(d.Reason(), maxMessageBytes)}
	case verdict.Healthy:
		return conditionState{conditionType, "False", "NoGPUNodeFault", "gpu_node_exporter finds no fault that takes the node out of service"}
	default:
		return conditionState{conditionType, "Unknown", "NotChecked", d.Summary}
	}
}

var acronyms = []string{"acs", "ats", "bar", "c2c", "ecc", "gpu", "iommu", "mtu", "nic", "rdma", "sm"}

// camelCase makes a reason of a check's name: GPUOffBus.
func camelCase(check string) string {
	var reason strings.Builder
	for word := range strings.FieldsFuncSeq(check, func(r rune) bool { return r == '_' }) {
		if slices.Contains(acronyms, word) {
			word = strings.ToUpper(word)
		}
		reason.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	return reason.String()
}

type event struct {
	Metadata metadata `json:"metadata"`
	Object   struct {
		Kind string `json:"kind"`
		metadata
	} `json:"involvedObject"`
	Source struct {
		Component string `json:"component"`
		Host      string `json:"host"`
	} `json:"source"`
	Type    string    `json:"type"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Count   int       `json:"count"`
	First   time.Time `json:"firstTimestamp"`
	Last    time.Time `json:"lastTimestamp"`
}

// eventOf names the event after the incident, so that a restart cannot post it twice.
func eventOf(i model.Incident, n metadata) event {
	message := fmt.Sprintf("%s (%s, %s): %s", i.Summary, i.Subject(), i.Severity, i.Evidence)
	if len(i.Jobs) > 0 {
		message += "; used by " + strings.Join(i.Jobs, ", ")
	}
	if i.Where != "" {
		message = i.Where + ": " + message
	}
	e := event{Type: "Warning", Reason: camelCase(i.Check), Message: text.Shorten(message, maxMessageBytes), Count: 1, First: i.Start, Last: i.Start}
	e.Metadata.Name = fmt.Sprintf("%s.gpu-incident-%d-%d", strings.TrimRight(n.Name[:min(len(n.Name), maxNameBytes)], ".-"), i.ID, i.Start.Unix())
	e.Object.Kind, e.Object.metadata, e.Source.Component, e.Source.Host = "Node", metadata{Name: n.Name, UID: n.UID}, component, n.Name
	return e
}
