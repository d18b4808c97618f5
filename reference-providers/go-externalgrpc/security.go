package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"os"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// Security decides who may call. Anyone who may call can delete machines.
type Security struct {
	Cert, Key, ClientCA string
	Insecure            bool
}

func (s Security) Credentials(address string) (credentials.TransportCredentials, error) {
	if s == (Security{Insecure: true}) {
		if parsed, err := netip.ParseAddrPort(address); err != nil || !parsed.Addr().IsLoopback() {
			return nil, errors.New("--insecure needs a loopback address, such as --listen 127.0.0.1:8086")
		}
		return insecure.NewCredentials(), nil
	}
	if s.Insecure || s.Cert == "" || s.Key == "" || s.ClientCA == "" {
		return nil, errors.New("give either all of --tls-cert, --tls-key and --tls-client-ca, or --insecure")
	}
	if _, err := s.load(nil); err != nil {
		return nil, err
	}
	// The files are read again for each connection, so a renewed certificate needs no restart.
	return credentials.NewTLS(&tls.Config{GetConfigForClient: s.load}), nil
}

func (s Security) load(*tls.ClientHelloInfo) (*tls.Config, error) {
	pair, err := tls.LoadX509KeyPair(s.Cert, s.Key)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	pem, err := os.ReadFile(s.ClientCA)
	if err != nil {
		return nil, fmt.Errorf("--tls-client-ca: %w", err)
	}
	clients := x509.NewCertPool()
	if !clients.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("--tls-client-ca: %s holds no certificate", s.ClientCA)
	}
	return &tls.Config{Certificates: []tls.Certificate{pair}, ClientCAs: clients, ClientAuth: tls.RequireAndVerifyClientCert}, nil
}
