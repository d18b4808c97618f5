package remote

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
)

// A large cloud's catalog passes gRPC's default of 4 MiB.
const maxReplyBytes = 64 << 20

var errNotLoopback = errors.New("the bridge sends a Secret only over TLS, or to a loopback address")

// Config says how to reach the provider.
type Config struct {
	Address  string
	Timeout  time.Duration
	Insecure bool

	CertFile, KeyFile, CAFile, ServerName string

	// IsLoopback replaces netip.Addr.IsLoopback in tests, which have no other kind of address.
	IsLoopback func(netip.Addr) bool
}

// Dial checks the configuration and returns a client, which connects when it is first used.
func Dial(config Config) (*Client, error) {
	if !config.Insecure {
		if _, err := config.loadTLS(); err != nil {
			return nil, err
		}
		conn, err := config.connect(
			grpc.WithTransportCredentials(renewingTLS{credentials.NewTLS(nil), config}),
			grpc.WithAuthority(config.ServerName),
		)
		if err != nil {
			return nil, err
		}
		return &Client{config: config, open: conn, confidential: conn}, nil
	}

	plaintext := grpc.WithTransportCredentials(insecure.NewCredentials())
	open, err := config.connect(plaintext)
	if err != nil {
		return nil, err
	}
	confidential, err := config.connect(plaintext, grpc.WithContextDialer(config.dialLoopback))
	if err != nil {
		open.close()
		return nil, err
	}
	return &Client{config: config, open: open, confidential: confidential}, nil
}

func (c Config) connect(options ...grpc.DialOption) (*connection, error) {
	// By default gRPC may wait two minutes before it notices that a provider is back.
	retry := backoff.DefaultConfig
	retry.BaseDelay, retry.MaxDelay = 200*time.Millisecond, 3*time.Second

	options = append(options,
		grpc.WithNoProxy(),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: retry, MinConnectTimeout: 20 * time.Second}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: time.Minute}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReplyBytes)),
	)
	return newConnection(func() (*grpc.ClientConn, error) {
		// With passthrough, the name is looked up again for each connection.
		return grpc.NewClient("passthrough:///"+c.Address, options...)
	})
}

// dialLoopback judges the address that the socket is about to connect to, whatever its name was.
func (c Config) dialLoopback(ctx context.Context, address string) (net.Conn, error) {
	isLoopback := c.IsLoopback
	if isLoopback == nil {
		isLoopback = netip.Addr.IsLoopback
	}
	dialer := net.Dialer{Control: func(_, resolved string, _ syscall.RawConn) error {
		if peer, err := netip.ParseAddrPort(resolved); err != nil || !isLoopback(peer.Addr()) {
			return errNotLoopback
		}
		return nil
	}}
	return dialer.DialContext(ctx, "tcp", address)
}

func (c Config) loadTLS() (*tls.Config, error) {
	certificate, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("loading the client certificate %s and its key %s, %w", c.CertFile, c.KeyFile, err)
	}
	pem, err := os.ReadFile(c.CAFile)
	if err != nil {
		return nil, fmt.Errorf("loading the provider's roots, %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("loading the provider's roots, %s holds no PEM certificate", c.CAFile)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, RootCAs: roots, MinVersion: tls.VersionTLS12}, nil
}

// renewingTLS reads the files again for each connection, so that a renewal needs no restart.
type renewingTLS struct {
	credentials.TransportCredentials
	config Config
}

func (r renewingTLS) ClientHandshake(ctx context.Context, authority string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	config, err := r.config.loadTLS()
	if err != nil {
		return nil, nil, err
	}
	return credentials.NewTLS(config).ClientHandshake(ctx, authority, conn)
}

func (r renewingTLS) Clone() credentials.TransportCredentials { return r }
