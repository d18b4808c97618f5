package tests

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"scalewright.dev/karpenter-bridge/internal/remote"
)

// issue writes the client's files, and returns a server that trusts only those. One self-signed
// certificate serves as the root and as both ends.
func (w *world) issue(config *remote.Config) grpc.ServerOption {
	public, private, err := ed25519.GenerateKey(nil)
	w.ok(err)
	template := &x509.Certificate{DNSNames: []string{"provider.test"}, NotAfter: time.Now().Add(time.Hour)}
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, public, private))})
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))})
	for file, content := range map[string][]byte{config.CertFile: certificate, config.CAFile: certificate, config.KeyFile: key} {
		w.ok(os.WriteFile(file, content, 0o600))
	}
	clients := x509.NewCertPool()
	clients.AppendCertsFromPEM(certificate)
	return grpc.Creds(credentials.NewTLS(&tls.Config{
		Certificates: []tls.Certificate{must(tls.X509KeyPair(certificate, key))},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    clients,
	}))
}

func (w *world) useTLS() remote.Config {
	folder := w.TempDir()
	config := remote.Config{
		CertFile: filepath.Join(folder, "tls.crt"), KeyFile: filepath.Join(folder, "tls.key"), CAFile: filepath.Join(folder, "ca.crt"),
		ServerName: "provider.test", Timeout: time.Minute,
		IsLoopback: func(netip.Addr) bool { return false },
	}
	w.stub = startStub(w.T, "127.0.0.1:0", w.issue(&config))
	config.Address = w.stub.address
	w.redial(func(dialled *remote.Config) { *dialled = config })
	return config
}

func TestMutualTLSCarriesSecretsAndOutlivesARenewal(t *testing.T) {
	w := newWorld(t)
	config := w.useTLS()
	w.addTenant("blue", "blue-token")
	w.launch("a", "blue")

	renewed := w.issue(&config)
	w.stub.server.Stop()
	w.stub = startStub(t, config.Address, renewed)
	patient, stop := context.WithTimeout(ctx, time.Minute)
	defer stop()
	w.equal(must(w.cloud.Remote.AwaitHandshake(patient)).Name, "stub")
}

func TestAProviderWithTheWrongCertificateIsRefused(t *testing.T) {
	w := newWorld(t)
	config := w.useTLS()
	w.redial(func(dialled *remote.Config) { *dialled = config; dialled.ServerName = "other.test" })
	w.retried(errorOf(w.instanceTypes("plain")), "not other.test")

	w.issue(&config)
	w.redial(func(dialled *remote.Config) { *dialled = config })
	w.retried(errorOf(w.instanceTypes("plain")), "unknown authority")
	w.equal(len(w.stub.received("GetCatalog")), 0)
}

func TestUnusableTLSFilesAreNamedAtStart(t *testing.T) {
	w := newWorld(t)
	config := w.useTLS()
	w.ok(os.WriteFile(config.CAFile, []byte("not PEM"), 0o600))
	w.retried(errorOf(remote.Dial(config)), "ca.crt holds no PEM certificate")
	w.ok(os.Remove(config.KeyFile))
	w.retried(errorOf(remote.Dial(config)), "tls.key")
}
