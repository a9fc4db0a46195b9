package diag

import (
	"bufio"
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"gpu_node_exporter/internal/sys/textfile"
)

// SecretVariable is the environment variable that can hold the Secret.
const SecretVariable = "GPU_NODE_EXPORTER_DIAG_SECRET"

const (
	// Whoever connects sees a key that comes from the secret, and can try guesses at it. So it must be long, and each guess slow.
	minSecretLength = 16
	keyIterations   = 100_000
	maxSecretBytes  = 1024
)

var errWrongSecret = errors.New("it does not have the same secret")

// Secret is what two nodes share to trust each other. It is never sent.
type Secret string

func NewSecret() Secret { return Secret(rand.Text()) }

// ReadSecret takes the first line of a file, or else SecretVariable. The Secret is empty if neither is given.
func ReadSecret(file string) (Secret, error) {
	secret, source := os.Getenv(SecretVariable), SecretVariable
	if file != "" {
		var err error
		if secret, err = readPrivateLine(file); err != nil {
			return "", fmt.Errorf("--secret-file: %w", err)
		}
		source = file
	} else if secret == "" {
		return "", nil
	}
	if secret = strings.TrimSpace(secret); len(secret) < minSecretLength {
		return "", fmt.Errorf("the secret in %s must have %d characters or more", source, minSecretLength)
	}
	return Secret(secret), nil
}

func readPrivateLine(name string) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err != nil {
		return "", err
	} else if info.Mode().IsRegular() && info.Mode().Perm()&0o006 != 0 {
		return "", fmt.Errorf("every user has access to %s; use chmod o-rw", name)
	}
	lines := bufio.NewScanner(textfile.Decode(io.LimitReader(file, maxSecretBytes)))
	lines.Scan()
	return lines.Text(), lines.Err()
}

// role gives each end a key of its own, so that neither can be answered with its own message.
type role string

const (
	listenerRole role = "gpu_node_exporter diag --listen"
	leaderRole   role = "gpu_node_exporter diag --peer"
)

func (s Secret) key(r role) (ed25519.PrivateKey, error) {
	if s == "" {
		return nil, errors.New("there is no secret")
	}
	seed, err := pbkdf2.Key(sha256.New, string(s), []byte(r), keyIterations, ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	return ed25519.NewKeyFromSeed(seed), nil
}

// tlsConfig has each end sign the other's challenge with a key that comes from the secret, and accept only the other's key.
// The handshake also binds all that follows, so that nobody between the nodes can change a request or a reply.
func (s Secret) tlsConfig(own, other role) (*tls.Config, error) {
	ownKey, ownErr := s.key(own)
	otherKey, otherErr := s.key(other)
	if err := errors.Join(ownErr, otherErr); err != nil {
		return nil, err
	}
	// The certificate only carries the key. No name or date in it is read, so the nodes' clocks may differ.
	template := &x509.Certificate{}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, ownKey.Public(), ownKey)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS13, SessionTicketsDisabled: true,
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: ownKey}},
		// VerifyConnection takes the place of an authority, on both ends.
		ClientAuth: tls.RequireAnyClientCert, InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !otherKey.Public().(ed25519.PublicKey).Equal(state.PeerCertificates[0].PublicKey) {
				return errWrongSecret
			}
			return nil
		},
	}, nil
}
