package remote

import (
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"scalewright.dev/karpenter-bridge/internal/pb"
)

const (
	protocolVersion = 1

	handshakeRetry = 500 * time.Millisecond
	triesPerLog    = 20
)

// Identity is what the provider declares once, at start.
type Identity struct {
	Name      string
	LabelKeys []string
}

// AwaitHandshake asks until the provider answers, since either process may start first.
func (c *Client) AwaitHandshake(ctx context.Context) (Identity, error) {
	logger := log.FromContext(ctx).WithValues("address", c.config.Address)
	for try := 0; ; try++ {
		reply, err := call(ctx, c, pb.ProviderClient.Handshake, &pb.HandshakeRequest{Version: protocolVersion}, nil)
		if err == nil {
			if reply.Version != protocolVersion {
				return Identity{}, fmt.Errorf("the provider speaks version %d of the protocol, and the bridge version %d", reply.Version, protocolVersion)
			}
			logger.Info("connected to the provider", "provider", reply.Name)
			return Identity{Name: reply.Name, LabelKeys: reply.LabelKeys}, nil
		}
		if try%triesPerLog == 0 {
			logger.Info("waiting for the provider", "cause", err.Error())
		}
		select {
		case <-ctx.Done():
			return Identity{}, ctx.Err()
		case <-time.After(handshakeRetry):
		}
	}
}
