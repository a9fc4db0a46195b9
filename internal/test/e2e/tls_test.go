package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
	"gpu_node_exporter/internal/web/status"
)

// tlsRoutes has the status of each route for one who is let in. The last stands for any that is added later.
var tlsRoutes = map[string]int{
	"/": http.StatusOK, "/metrics": http.StatusOK, "/metrics?collect[]=gpu": http.StatusOK, "/-/healthy": http.StatusOK,
	"/-/job?id=7": http.StatusOK, "/-/history": http.StatusOK, "/-/profile": http.StatusOK,
	"/-/verdict": http.StatusOK, status.ReportPath: http.StatusOK, status.TrafficPath: http.StatusOK, "/-/other": http.StatusNotFound,
}

const tlsServerConfig = "tls_server_config:\n  cert_file: server.pem\n  key_file: server.pem\n"

// tlsIdentity writes a self-signed certificate and its key as one file of the node.
func tlsIdentity(t *testing.T, node *simnode.Node, name string) tls.Certificate {
	public, private, err := ed25519.GenerateKey(nil)
	harness.Check(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certificate := harness.Must(x509.CreateCertificate(rand.Reader, template, template, public, private))(t)
	content := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: harness.Must(x509.MarshalPKCS8PrivateKey(private))(t)})...)
	node.Write(name, string(content))
	return harness.Must(tls.X509KeyPair(content, content))(t)
}

// tlsVisitor trusts one server, and shows what it has.
type tlsVisitor struct {
	trusts       tls.Certificate
	certificates []tls.Certificate
	user         *url.Userinfo
}

// get returns the status, or zero if the connection was refused.
func (v tlsVisitor) get(e *harness.Exporter, route string) int {
	config := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: v.certificates}
	config.RootCAs.AddCert(v.trusts.Leaf)
	client := http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}, Timeout: harness.WaitTimeout}
	response, err := client.Get((&url.URL{Scheme: "https", User: v.user, Host: e.Address}).String() + route)
	if err != nil {
		return 0
	}
	_ = response.Body.Close()
	return response.StatusCode
}

func tlsServe(t *testing.T, node *simnode.Node, config string) *harness.Exporter {
	node.Write("web.yml", config)
	return harness.Start(t, node, "--web.config.file="+node.Path("web.yml"))
}

func TestTLSAndPasswordGuardEveryRoute(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	server := tlsIdentity(t, node, "server.pem")
	hash := harness.Must(bcrypt.GenerateFromPassword([]byte("right"), bcrypt.MinCost))(t)
	e := tlsServe(t, node, fmt.Sprintf("%sbasic_auth_users:\n  prometheus: %s", tlsServerConfig, hash))

	for route, admitted := range tlsRoutes {
		for user, want := range map[*url.Userinfo]int{
			url.UserPassword("prometheus", "right"): admitted,
			url.UserPassword("prometheus", "wrong"): http.StatusUnauthorized,
			url.UserPassword("stranger", "right"):   http.StatusUnauthorized,
			nil:                                     http.StatusUnauthorized,
		} {
			if got := (tlsVisitor{trusts: server, user: user}).get(e, route); got != want {
				t.Errorf("%s as %q: want %d, got %d", route, user, want, got)
			}
		}
		if code, body, err := harness.Get(e.URL(route), nil); err == nil && code != http.StatusBadRequest {
			t.Errorf("%s without TLS: got %d, %q", route, code, body)
		}
	}
}

func TestTLSClientCertificateGuardsEveryRoute(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	server, known, stranger := tlsIdentity(t, node, "server.pem"), tlsIdentity(t, node, "client.pem"), tlsIdentity(t, node, "stranger.pem")
	e := tlsServe(t, node, tlsServerConfig+"  client_ca_file: client.pem\n  client_auth_type: RequireAndVerifyClientCert")

	for route, admitted := range tlsRoutes {
		as := func(certificates ...tls.Certificate) int {
			return tlsVisitor{trusts: server, certificates: certificates}.get(e, route)
		}
		if got, want := [3]int{as(known), as(stranger), as()}, [3]int{admitted, 0, 0}; got != want {
			t.Errorf("%s with the right certificate, another and none: want %d, got %d", route, want, got)
		}
	}
}

func TestTLSCertificateIsRenewedWithoutARestart(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	old := tlsVisitor{trusts: tlsIdentity(t, node, "server.pem")}
	e := tlsServe(t, node, tlsServerConfig)
	before := old.get(e, "/-/healthy")
	renewed := tlsVisitor{trusts: tlsIdentity(t, node, "server.pem")}
	if got, want := [3]int{before, old.get(e, "/-/healthy"), renewed.get(e, "/-/healthy")}, [3]int{http.StatusOK, 0, http.StatusOK}; got != want {
		t.Errorf("trusting the old before and after, and the new: want %d, got %d", want, got)
	}
}

func TestTLSMistakesNeverServeInTheClear(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	for config, cause := range map[string]string{
		"tls_server_confg: {}":               "tls_server_confg",
		tlsServerConfig:                      "server.pem",
		"basic_auth_users: {prometheus: pw}": "bcrypt",
	} {
		harness.Check(t, os.WriteFile(node.Path("web.yml"), []byte(config), 0o600))
		got := harness.Run(t, harness.Flags(node, "--web.config.file="+node.Path("web.yml"), "--web.listen-address="+harness.FreeAddress(t))...)
		if got.Code != 2 || !strings.Contains(got.Stderr, "--web.config.file") || !strings.Contains(got.Stderr, cause) {
			t.Errorf("%q: want exit 2 and the cause %q, got %+v", config, cause, got)
		}
	}
}
