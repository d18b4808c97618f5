package orphans

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"scalewright.dev/karpenter-bridge/internal/pb"
	"scalewright.dev/karpenter-bridge/internal/provider"
	"scalewright.dev/karpenter-bridge/internal/remote"
)

// watch is what this process has seen of an orphan. A restart begins the grace again.
type watch struct{ firstSeen, lastHadNode time.Time }

// retireAll takes each orphan one step toward its deletion.
func (c *Collector) retireAll(ctx context.Context, p *pass) error {
	maps.DeleteFunc(c.watched, func(id string, _ *watch) bool {
		_, orphaned := p.orphans[id]
		return !orphaned && !p.mayBeHidden(id)
	})

	// A cache may lack a Node that has just registered. It will do when no machine is at stake.
	var reader client.Reader = c.cloud.Kube
	if len(p.orphans) > 0 {
		reader = c.cloud.Uncached
	}
	var nodes corev1.NodeList
	if err := reader.List(ctx, &nodes); err != nil {
		return fmt.Errorf("listing Nodes, %w", err)
	}
	p.nodes = nodes.Items

	errs := []error{c.tidyNodes(ctx, p)}
	for id, orphan := range p.orphans {
		ctx := log.IntoContext(ctx, log.FromContext(ctx).WithValues("provider-id", id, "claim-uid", orphan.Machine.ClaimUid))
		if err := c.retire(ctx, p, orphan); err != nil {
			errs = append(errs, fmt.Errorf("collecting the orphan %s, %w", id, err))
		}
	}
	return errors.Join(errs...)
}

func (c *Collector) retire(ctx context.Context, p *pass, orphan provider.Sighting) error {
	nodes := p.nodesOf(orphan.Machine)
	if state := orphan.Machine.State; len(nodes) == 0 && (state == pb.Machine_STATE_FAILED || state == pb.Machine_STATE_DELETING) {
		// No Node will come.
		return c.deleteMachine(ctx, orphan)
	}

	now := c.cloud.Clock.Now()
	seen := c.watched[orphan.Machine.ProviderId]
	if seen == nil {
		seen = &watch{firstSeen: now}
		c.watched[orphan.Machine.ProviderId] = seen
		log.FromContext(ctx).Info("found a machine that has no nodeclaim", "has-node", len(nodes) > 0)
	}
	graceIsOver := now.Sub(seen.firstSeen) >= c.timing.Grace
	if len(nodes) > 0 {
		seen.lastHadNode = now
	} else if now.Sub(seen.lastHadNode) < c.timing.Grace {
		graceIsOver = false
	}

	isDue := graceIsOver
	for _, node := range nodes {
		isOver, err := c.giveNotice(ctx, node, orphan.Machine.ProviderId)
		if err != nil {
			return err
		}
		isDue = isDue && isOver
	}
	if !isDue {
		return nil
	}
	if p.isCutOff() {
		return errors.New("sparing it, because most Nodes of running machines are not Ready: this cluster may be a restored copy of the machine's own")
	}
	return c.drainAndDelete(ctx, orphan, nodes)
}

// giveNotice reports whether the operator's time to keep the machine is over.
func (c *Collector) giveNotice(ctx context.Context, node *corev1.Node, providerID string) (bool, error) {
	if node.Annotations[karpv1.DoNotDisruptAnnotationKey] == "true" {
		c.warn(node, "OrphanKept", fmt.Sprintf(
			"The machine %s has no NodeClaim, and is kept for as long as this Node has the annotation %s", providerID, karpv1.DoNotDisruptAnnotationKey))
		return false, c.reprieve(ctx, node)
	}
	now := c.cloud.Clock.Now()
	since, ok := orphanedSince(node, providerID)
	if !ok || since.After(now) {
		since = now
		if err := c.markOrphaned(ctx, node, providerID, since); err != nil {
			return false, err
		}
	}
	due := since.Add(c.timing.DrainAfter)
	notice := fmt.Sprintf(
		"The machine %s has no NodeClaim. From %s the bridge drains this Node and deletes the machine. To keep it, run: kubectl annotate node %s %s=true",
		providerID, due.UTC().Format(time.RFC3339), node.Name, karpv1.DoNotDisruptAnnotationKey)
	if !ok {
		log.FromContext(ctx).Info("waiting before draining an orphaned node", "Node", node.Name, "notice", notice)
	}
	c.warn(node, "Orphaned", notice)
	return !now.Before(due), nil
}

func (c *Collector) drainAndDelete(ctx context.Context, orphan provider.Sighting, nodes []*corev1.Node) error {
	for _, node := range nodes {
		if isDrained, err := c.drain(ctx, node); err != nil || !isDrained {
			return err
		}
	}
	if err := c.deleteMachine(ctx, orphan); err != nil {
		return err
	}
	var errs []error
	for _, node := range nodes {
		errs = append(errs, c.deleteNode(ctx, node))
	}
	return errors.Join(errs...)
}

func (c *Collector) deleteMachine(ctx context.Context, orphan provider.Sighting) error {
	machine := orphan.Machine
	_, err := c.cloud.Remote.Delete(ctx, &pb.DeleteRequest{Class: orphan.Through, ProviderId: machine.ProviderId, ClaimUid: machine.ClaimUid})
	if remote.Is(err, pb.Error_KIND_NOT_FOUND) {
		return nil
	}
	if err == nil && machine.State != pb.Machine_STATE_DELETING {
		log.FromContext(ctx).Info("deleting orphaned machine")
	}
	return err
}

func (p *pass) mayBeHidden(providerID string) bool {
	_, listed := p.inventory.Machines[providerID]
	return !listed && p.inventory.Gaps != nil
}

// isCutOff suspects a cluster that was restored beside the original. It has the original's UID and
// sees its machines, but their kubelets report to the original.
func (p *pass) isCutOff() bool {
	running, silent := 0, 0
	for i := range p.nodes {
		id := p.nodes[i].Spec.ProviderID
		mayRun := p.mayBeHidden(id) || p.inventory.Machines[id].Machine.GetState() == pb.Machine_STATE_RUNNING
		if p.owners[id] == nil || !mayRun {
			continue
		}
		running++
		if !isReady(&p.nodes[i]) {
			silent++
		}
	}
	return silent > running/2
}
