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
	// ZoneKeys and RegionKeys are other label keys for a Node's zone and region.
	ZoneKeys, RegionKeys []string
	CanReboot            bool
}

// AwaitHandshake asks until the provider answers, since either process may start first.
func (c *Client) AwaitHandshake(ctx context.Context) (Identity, error) {
	logger := log.FromContext(ctx).WithValues("address", c.config.Address)
	var lastLogged string
	for try := 0; ; try++ {
		reply, err := call(ctx, c, pb.ProviderClient.Handshake, &pb.HandshakeRequest{Version: protocolVersion}, nil)
		if err == nil {
			if reply.Version != protocolVersion {
				return Identity{}, fmt.Errorf("the provider speaks version %d of the protocol, and the bridge version %d", reply.Version, protocolVersion)
			}
			name := oneLine(reply.Name)
			logger.Info("connected to the provider", "provider", name, "can-reboot", reply.CanReboot)
			return Identity{
				Name: name, LabelKeys: reply.LabelKeys,
				ZoneKeys: reply.ZoneLabelKeys, RegionKeys: reply.RegionLabelKeys,
				CanReboot: reply.CanReboot,
			}, nil
		}
		if message := AsError(err).Message; try%triesPerLog == 0 || message != lastLogged {
			lastLogged = message
			logger.Info("waiting for the provider", "cause", err.Error())
		}
		select {
		case <-ctx.Done():
			return Identity{}, ctx.Err()
		case <-time.After(handshakeRetry):
		}
	}
}
