// Package e2e tests the real binary, as its users run it, on simulated nodes.
package e2e
