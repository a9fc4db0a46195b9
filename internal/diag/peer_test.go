package diag

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func trustOf(t *testing.T, secret Secret, own, other role) *tls.Config {
	t.Helper()
	trust, err := secret.tlsConfig(own, other)
	if err != nil {
		t.Fatal(err)
	}
	return trust
}

// listenWith answers the list of ports as given, and refuses all else with a terminal's escape.
func listenWith(t *testing.T, trust *tls.Config, ports string) *httptest.Server {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			fmt.Fprint(w, ports)
		} else {
			http.Error(w, "\x1b[31m", http.StatusInternalServerError)
		}
	}))
	server.TLS, server.Config.ErrorLog = trust, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

func TestAListenerHearsOnlyALeaderWithItsSecret(t *testing.T) {
	secret := NewSecret()
	server := listenWith(t, trustOf(t, secret, listenerRole, leaderRole), "[]")
	for name, c := range map[string]struct {
		certificates []tls.Certificate
		heard        bool
	}{
		"the leader":             {trustOf(t, secret, leaderRole, listenerRole).Certificates, true},
		"no secret":              {nil, false},
		"another secret":         {trustOf(t, NewSecret(), leaderRole, listenerRole).Certificates, false},
		"the listener's own key": {trustOf(t, secret, listenerRole, leaderRole).Certificates, false},
	} {
		trust := trustOf(t, secret, leaderRole, listenerRole)
		trust.Certificates = c.certificates
		response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}}).Get(server.URL)
		if err == nil {
			_ = response.Body.Close()
		}
		if (err == nil) != c.heard {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestALeaderTrustsOnlyAListenerWithItsSecret(t *testing.T) {
	secret := NewSecret()
	for name, trust := range map[string]*tls.Config{
		"another secret": trustOf(t, NewSecret(), listenerRole, leaderRole), "the leader's own key": trustOf(t, secret, leaderRole, listenerRole),
	} {
		trust.VerifyConnection = nil // it would answer anyone
		server := listenWith(t, trust, `[{"name": "mlx5_0/1"}]`)
		if _, _, err := dialPeer(t.Context(), server.Listener.Addr().String(), secret, time.Minute); !errors.Is(err, errWrongSecret) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestWhatAPeerSaysIsMadeSafe(t *testing.T) {
	secret := NewSecret()
	dial := func(ports string) (*peerClient, []port, error) {
		return dialPeer(t.Context(), listenWith(t, trustOf(t, secret, listenerRole, leaderRole), ports).Listener.Addr().String(), secret, time.Minute)
	}
	if _, _, err := dial("<html>"); !strings.Contains(fmt.Sprint(err), "is not a diag --listen: invalid character") {
		t.Error(err)
	}
	client, ports, err := dial(`[{"name": "a\u001b[2J"}]`)
	if err != nil || ports[0].Name != `peer:a\x1b[2J` {
		t.Fatal(ports, err)
	}
	if _, _, err := client.receive(t.Context(), ports[0], false, 1); fmt.Sprint(err) != `the peer answered 500: \x1b[31m` {
		t.Error(err)
	}
}

func TestARequestOnlyChoosesAPortAndATime(t *testing.T) {
	server := &peerServer{ports: []port{{portInfo: portInfo{Name: "mlx5_0/1"}}}}
	for _, body := range []string{`{"port": "mlx5_0/1 --all", "seconds": 1}`, `{"port": "mlx5_6/1", "seconds": 1}`, `{"port": "mlx5_0/1", "seconds": 0}`, `words`} {
		reply := httptest.NewRecorder()
		if server.receive(reply, httptest.NewRequest(http.MethodPost, receiveRoute, strings.NewReader(body))); reply.Code != http.StatusBadRequest {
			t.Errorf("%s gives %d", body, reply.Code)
		}
	}
}

func TestReadSecret(t *testing.T) {
	const inFile, inVariable = "the one in the file", "the one in the variable"
	for name, c := range map[string]struct {
		variable, content string
		mode              os.FileMode
		want              Secret
		refused           bool
	}{
		"none":                {},
		"the variable":        {variable: inVariable, want: inVariable},
		"the file goes first": {variable: inVariable, content: inFile + "\nmore\n", mode: 0o600, want: inFile},
		"saved by Notepad":    {content: "\ufeff" + inFile + "\r\n", mode: 0o600, want: inFile},
		"too short":           {variable: "short", refused: true},
		"an empty file":       {variable: inVariable, mode: 0o600, refused: true},
		"a public file":       {content: inFile, mode: 0o644, refused: true},
	} {
		t.Setenv(SecretVariable, c.variable)
		var file string
		if c.mode != 0 {
			file = filepath.Join(t.TempDir(), "secret")
			if err := errors.Join(os.WriteFile(file, []byte(c.content), c.mode), os.Chmod(file, c.mode)); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := ReadSecret(file); got != c.want || (err != nil) != c.refused {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
}
