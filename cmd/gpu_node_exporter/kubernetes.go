package main

import (
	"errors"
	"fmt"

	"github.com/alecthomas/kingpin/v2"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/scheduler/kubernetes"
)

type kubernetesFlags struct {
	node, credentials string
	policy            *policyFlags
}

func addKubernetesFlags(cmd *kingpin.CmdClause) *kubernetesFlags {
	f := &kubernetesFlags{}
	cmd.Flag("kubernetes.node-name", "Set the conditions of this Kubernetes node, and post an event for each incident.").PlaceHolder("NAME").StringVar(&f.node)
	addCredentialsFlag(cmd, &f.credentials)
	f.policy = addPolicyFlags(cmd, "kubernetes.")
	return f
}

func addCredentialsFlag(cmd *kingpin.CmdClause, dir *string) {
	cmd.Flag("kubernetes.credentials-dir", "Where the pod's token and ca.crt are.").Default("/var/run/secrets/kubernetes.io/serviceaccount").StringVar(dir)
}

// reporter is nil unless one is asked for.
func (f *kubernetesFlags) reporter(sources model.Sources) (*kubernetes.Reporter, error) {
	if f.node == "" {
		return nil, nil
	}
	if !sources.HasAll(model.HealthSources) {
		return nil, usageError{errors.New("--kubernetes.node-name needs the health collector")}
	}
	client, err := kubernetes.NewClient(f.credentials)
	if err != nil {
		return nil, usageError{fmt.Errorf("--kubernetes.node-name: %w", err)}
	}
	return &kubernetes.Reporter{API: client, Node: f.node, Policy: f.policy.policy()}, nil
}
