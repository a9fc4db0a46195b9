package kubernetes

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/prometheus/common/config"
)

const (
	requestTimeout = 10 * time.Second
	// maxAnswerBytes is above what etcd stores of one object.
	maxAnswerBytes = 4 << 20
)

// Client calls the API server as the pod's service account.
type Client struct {
	server string
	http   *http.Client
}

// NewClient takes the server from the pod's environment, and its token and CA from a directory.
func NewClient(credentials string) (*Client, error) {
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	if host == "" || port == "" {
		return nil, errors.New("KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not set, as they are in a pod")
	}
	// The library reads the token for each request, so the kubelet may rotate it.
	client, err := config.NewClientFromConfig(config.HTTPClientConfig{
		Authorization: &config.Authorization{Type: "Bearer", CredentialsFile: filepath.Join(credentials, "token")},
		TLSConfig:     config.TLSConfig{CAFile: filepath.Join(credentials, "ca.crt")},
	}, "kubernetes", config.WithKeepAlivesDisabled(), config.WithUserAgent(component))
	if err != nil {
		return nil, err
	}
	return &Client{"https://" + net.JoinHostPort(host, port), client}, nil
}

// refusal is an answer of the API server's that reports a failure.
type refusal struct {
	Code    int    `json:"-"`
	Message string `json:"message"`
}

func (r *refusal) Error() string {
	return fmt.Sprintf("the API server answers %d: %s", r.Code, r.Message)
}

// send returns the object as the server has it now.
func send[T node | event | lease](ctx context.Context, c *Client, method, path, contentType string, object T) (answer T, err error) {
	body, err := json.Marshal(object)
	if err != nil {
		return answer, err
	}
	return call[T](ctx, c, method, path, contentType, body)
}

func call[T node | event | lease | list[node] | list[pod]](ctx context.Context, c *Client, method, path, contentType string, body []byte) (answer T, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, c.server+path, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	request.Header.Set("Content-Type", contentType)
	response, err := c.http.Do(request)
	if err != nil {
		return answer, err
	}
	defer func() { _ = response.Body.Close() }()
	decoder := json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes))
	if response.StatusCode >= http.StatusMultipleChoices {
		refused := &refusal{Code: response.StatusCode}
		_ = decoder.Decode(refused) // the code says enough
		return answer, refused
	}
	err = decoder.Decode(&answer)
	return answer, err
}

type metadata struct {
	Name   string            `json:"name,omitempty"`
	UID    string            `json:"uid,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
}

type node struct {
	Metadata metadata `json:"metadata,omitzero"`
	Spec     struct {
		Unschedulable *bool `json:"unschedulable,omitempty"`
	} `json:"spec,omitzero"`
	Status struct {
		Conditions []condition `json:"conditions,omitempty"`
	} `json:"status"`
}

// patchConditions merges by type, so that the kubelet's stay. With none it changes nothing, and reads the node without the right to get it.
func (c *Client) patchConditions(ctx context.Context, name string, conditions []condition) (node, error) {
	var patch node
	patch.Status.Conditions = conditions
	return send(ctx, c, http.MethodPatch, "/api/v1/nodes/"+url.PathEscape(name)+"/status", "application/strategic-merge-patch+json", patch)
}

// post puts an event in the default namespace, as those of every node are. One that is there already is not an error.
func (c *Client) post(ctx context.Context, e event) error {
	_, err := send(ctx, c, http.MethodPost, "/api/v1/namespaces/default/events", "application/json", e)
	if hasStatus(err, http.StatusConflict) {
		return nil
	}
	return err
}

func hasStatus(err error, code int) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && refused.Code == code
}
