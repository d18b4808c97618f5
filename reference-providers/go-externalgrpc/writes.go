package main

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"example.com/go-externalgrpc-provider/pb"
)

// fakeNode is an annotation on the Node that the autoscaler invents for an instance without one.
const fakeNode = "k8s.io/cluster-autoscaler/fake-node-reason"

// ANCHOR: increase
func (p *Provider) NodeGroupIncreaseSize(_ context.Context, request *pb.NodeGroupIncreaseSizeRequest) (*pb.NodeGroupIncreaseSizeResponse, error) {
	group, err := p.group(request.Id)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if room := group.MaxSize - p.snapshot.target(group.ID); request.Delta <= 0 || request.Delta > room {
		return nil, status.Errorf(codes.FailedPrecondition, "cannot add %d to %s, which has room for %d", request.Delta, group.ID, room)
	}
	for range request.Delta {
		name := group.ID + "-" + strings.ToLower(rand.Text()[:10])
		launch := &member{group: group.ID, phase: queued}
		p.snapshot[placeholder(name)] = launch
		go p.create(name, *group, launch)
	}
	return &pb.NodeGroupIncreaseSizeResponse{}, nil
}

func (p *Provider) create(name string, group Group, launch *member) {
	p.creates <- struct{}{}
	defer func() { <-p.creates }()
	p.mu.Lock()
	isCancelled := launch.isDeleted
	launch.phase = sending
	p.mu.Unlock()
	if isCancelled {
		return
	}

	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	machine, err := p.cloud.Create(ctx, name, p.config.Cluster, group)
	slog.Info("create", "name", name, "providerID", machine.ProviderID, "error", err)

	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case err == nil:
		p.snapshot.adopt(machine)
	case errors.Is(err, ErrSoldOut):
		launch.phase, launch.err = failed, err
	default:
		launch.phase, launch.err, launch.seen = uncertain, err, time.Now()
	}
}

// ANCHOR_END: increase

// NodeGroupDecreaseTargetSize takes back requests that certainly have no machine, and nothing else.
func (p *Provider) NodeGroupDecreaseTargetSize(_ context.Context, request *pb.NodeGroupDecreaseTargetSizeRequest) (*pb.NodeGroupDecreaseTargetSizeResponse, error) {
	if _, err := p.group(request.Id); err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	var unfulfilled []*member
	for _, m := range p.snapshot.members(request.Id) {
		if m.phase == queued || m.phase == failed {
			unfulfilled = append(unfulfilled, m)
		}
	}
	if request.Delta >= 0 || int(request.Delta) < -len(unfulfilled) {
		return nil, status.Errorf(codes.FailedPrecondition, "cannot change %s by %d: it has %d requests without a machine", request.Id, request.Delta, len(unfulfilled))
	}
	for _, m := range unfulfilled[:-request.Delta] {
		m.isDeleted, m.seen = true, time.Now()
	}
	return &pb.NodeGroupDecreaseTargetSizeResponse{}, nil
}

// ANCHOR: delete
func (p *Provider) NodeGroupDeleteNodes(ctx context.Context, request *pb.NodeGroupDeleteNodesRequest) (*pb.NodeGroupDeleteNodesResponse, error) {
	doomed, err := p.condemn(request)
	if err != nil {
		return nil, err
	}
	var deletes errgroup.Group
	for id, m := range doomed {
		deletes.Go(func() error {
			err := p.cloud.Delete(ctx, id)
			slog.Info("delete", "providerID", id, "error", err)
			if err != nil {
				// The machine counts again, until a list shows that it has gone after all.
				p.mu.Lock()
				defer p.mu.Unlock()
				m.isDeleted = false
			}
			return err
		})
	}
	return &pb.NodeGroupDeleteNodesResponse{}, deletes.Wait()
}

// ANCHOR_END: delete

// condemn checks the whole batch, takes it out of the target, and returns the machines to delete.
func (p *Provider) condemn(request *pb.NodeGroupDeleteNodesRequest) (map[string]*member, error) {
	group, err := p.group(request.Id)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	doomed := map[string]*member{}
	takesWorkingNode := false
	for _, node := range request.Nodes {
		id := node.GetProviderID()
		switch m := p.snapshot[id]; {
		case m == nil || m.group != group.ID:
			return nil, status.Errorf(codes.NotFound, "%q is not in %s", id, group.ID)
		case m.isDeleted:
			// A repeat succeeds, and changes nothing.
		case m.phase == sending || m.phase == uncertain:
			return nil, status.Errorf(codes.Unavailable, "it is not known yet whether %q has a machine", id)
		default:
			_, isFake := node.GetAnnotations()[fakeNode]
			takesWorkingNode = takesWorkingNode || (m.phase == running && !isFake)
			doomed[id] = m
		}
	}
	if takesWorkingNode && p.snapshot.target(group.ID)-int32(len(doomed)) < group.MinSize {
		return nil, status.Errorf(codes.FailedPrecondition, "%s would fall below its minSize of %d", group.ID, group.MinSize)
	}
	for id, m := range doomed {
		m.isDeleted, m.seen = true, time.Now()
		if m.phase == queued || m.phase == failed {
			delete(doomed, id)
		}
	}
	return doomed, nil
}
