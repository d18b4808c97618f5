// Command go-externalgrpc-provider serves Cluster Autoscaler's externalgrpc protocol for one cloud.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"google.golang.org/grpc"

	"example.com/go-externalgrpc-provider/pb"
)

func main() {
	var security Security
	var timing Timing
	config := flag.String("config", "", "the configuration `file`")
	listen := flag.String("listen", "127.0.0.1:8086", "the `address` to serve on")
	flag.StringVar(&security.Cert, "tls-cert", "", "the server's certificate chain, as a PEM `file`")
	flag.StringVar(&security.Key, "tls-key", "", "the server's private key, as a PEM `file`")
	flag.StringVar(&security.ClientCA, "tls-client-ca", "", "the certificate authority of the clients, as a PEM `file`")
	flag.BoolVar(&security.Insecure, "insecure", false, "serve without TLS, on loopback only")
	flag.DurationVar(&timing.ListInterval, "list-interval", 10*time.Second, "the pause between two lists of the cloud")
	flag.DurationVar(&timing.ListLag, "list-lag", time.Minute, "the longest that the cloud's list can trail a write")
	flag.Parse()

	if err := run(*config, *listen, security, timing); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(configFile, address string, security Security, timing Timing) error {
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case configFile == "":
		return errors.New("give --config FILE")
	case timing.ListInterval <= 0 || timing.ListLag <= 0:
		return errors.New("--list-interval and --list-lag must be positive")
	}
	config, err := LoadConfig(configFile)
	if err != nil {
		return fmt.Errorf("%s: %w", configFile, err)
	}
	credentials, err := security.Credentials(address)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()

	provider, err := NewProvider(ctx, config, NewMemory(), timing)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	server := grpc.NewServer(grpc.Creds(credentials))
	pb.RegisterCloudProviderServer(server, provider)
	context.AfterFunc(ctx, server.GracefulStop)
	slog.Info("listening", "address", listener.Addr())
	return server.Serve(listener)
}
