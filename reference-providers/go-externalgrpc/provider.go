package main

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"example.com/go-externalgrpc-provider/pb"
)

const (
	callTimeout     = time.Minute
	maxStaleness    = 5 * time.Minute
	parallelCreates = 5
)

type Timing struct{ ListInterval, ListLag time.Duration }

// Provider serves the fifteen calls. It never holds its lock while it waits for the cloud.
type Provider struct {
	// This answers the two pricing calls, which only --expander=price makes.
	pb.UnimplementedCloudProviderServer

	config  Config
	cloud   Cloud
	timing  Timing
	creates chan struct{}

	mu       sync.Mutex
	snapshot snapshot
	// The newest list waits here for the next Refresh.
	listed   []Machine
	listedAt time.Time
	isMerged bool
}

// NewProvider lists the cloud before it returns, because the autoscaler reads before its first
// Refresh. It goes on listing until ctx ends.
func NewProvider(ctx context.Context, config Config, cloud Cloud, timing Timing) (*Provider, error) {
	p := &Provider{config: config, cloud: cloud, timing: timing, creates: make(chan struct{}, parallelCreates), snapshot: snapshot{}}
	if err := p.list(ctx); err != nil {
		return nil, fmt.Errorf("listing the cloud: %w", err)
	}
	for _, machine := range p.listed {
		if config.group(machine.Group) == nil {
			return nil, fmt.Errorf("%s is in the node group %q, which is not configured: restore the group, or delete its machines", machine.ProviderID, machine.Group)
		}
		p.snapshot.adopt(machine)
	}
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(timing.ListInterval):
				if err := p.list(ctx); err != nil {
					slog.Error("cannot list the cloud", "error", err)
				}
			}
		}
	}()
	return p, nil
}

func (p *Provider) list(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	began := time.Now()
	machines, err := p.cloud.List(ctx, p.config.Cluster)
	if err != nil {
		return err
	}
	// A mistake in a cloud's filter must not cost another cluster its machines.
	machines = slices.DeleteFunc(machines, func(m Machine) bool { return m.Cluster != p.config.Cluster })
	p.mu.Lock()
	defer p.mu.Unlock()
	p.listed, p.listedAt, p.isMerged = machines, began, false
	return nil
}

// ANCHOR: refresh
func (p *Provider) Refresh(context.Context, *pb.RefreshRequest) (*pb.RefreshResponse, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if age := time.Since(p.listedAt); age > p.timing.ListInterval+maxStaleness {
		return nil, status.Errorf(codes.Unavailable, "the cloud was last listed %s ago; see the provider's log", age.Round(time.Second))
	}
	if !p.isMerged {
		p.snapshot.merge(p.listed, p.listedAt.Add(-p.timing.ListLag))
		p.isMerged = true
	}
	return &pb.RefreshResponse{}, nil
}

// ANCHOR_END: refresh

// Cleanup says that one autoscaler is stopping. The next one needs this server, and the machines.
func (p *Provider) Cleanup(context.Context, *pb.CleanupRequest) (*pb.CleanupResponse, error) {
	return &pb.CleanupResponse{}, nil
}

func (p *Provider) group(id string) (*Group, error) {
	if group := p.config.group(id); group != nil {
		return group, nil
	}
	return nil, status.Errorf(codes.NotFound, "there is no node group %q", id)
}
