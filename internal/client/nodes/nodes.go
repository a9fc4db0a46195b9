// Package nodes finds the exporters of a cluster, and asks many of them at once.
package nodes

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// Max is the most nodes that a list may have, as in Slurm.
const Max = 65_536

var errTooMany = fmt.Errorf("it has more than %d nodes", Max)

// Node is one exporter.
type Node struct {
	// Target is the node as the user named it.
	Target string
	URL    url.URL
}

// Defaults are for a node that is given by its name alone.
type Defaults struct {
	Scheme string
	Port   int
}

var hostName = regexp.MustCompile(`^\w[\w.-]*$`)

// At takes an address with an optional port, or a URL.
func (d Defaults) At(target, address string) (Node, error) {
	if strings.Contains(address, "://") {
		u, err := url.Parse(address)
		if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return Node{}, errors.New("a URL must start with http:// or https://, and name a host")
		}
		return Node{u.Redacted(), *u}, nil
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = strings.Trim(address, "[]"), strconv.Itoa(d.Port)
	}
	if _, err := netip.ParseAddr(host); err != nil && !hostName.MatchString(host) {
		return Node{}, fmt.Errorf("%.80q is not a host's name or address", address)
	}
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return Node{}, fmt.Errorf("%.80q has no port from 1 to 65535", address)
	}
	return Node{target, url.URL{Scheme: d.Scheme, Host: net.JoinHostPort(host, port)}}, nil
}

// FromList takes a host list, with an optional :PORT on each item.
func (d Defaults) FromList(list string) ([]Node, error) {
	names, err := Expand(list)
	if err != nil {
		return nil, err
	}
	return d.fromNames(names)
}

// fromNames lists a node once, however often it is named.
func (d Defaults) fromNames(names []string) (nodes []Node, err error) {
	seen := map[string]bool{}
	for _, name := range names {
		node, err := d.At(name, name)
		if err != nil {
			return nil, err
		}
		if key := strings.ToLower(node.URL.String()); !seen[key] {
			seen[key], nodes = true, append(nodes, node)
		}
	}
	if len(nodes) == 0 {
		return nil, errors.New("it names no node")
	}
	return nodes, nil
}
