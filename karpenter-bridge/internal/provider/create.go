package provider

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"scalewright.dev/karpenter-bridge/internal/api"
	"scalewright.dev/karpenter-bridge/internal/pb"
	"scalewright.dev/karpenter-bridge/internal/remote"
)

func (p *CloudProvider) Create(ctx context.Context, claim *karpv1.NodeClaim) (*karpv1.NodeClaim, error) {
	launched, err := p.launch(ctx, claim)
	if err == nil {
		return launched, nil
	}
	className := api.ClassName(claim.Spec.NodeClassRef)
	switch failure := remote.AsError(err); failure.Kind {
	case pb.Error_KIND_INSUFFICIENT_CAPACITY:
		// Karpenter remembers nothing, and plans again at once with whatever catalog it is given.
		p.ForgetCatalog(className)
		return nil, cloudprovider.NewInsufficientCapacityError(err)
	case pb.Error_KIND_CLASS_NOT_READY:
		// Karpenter makes claim after claim until the class's Ready condition says no.
		p.revalidate(className)
		return nil, cloudprovider.NewNodeClassNotReadyError(err)
	default:
		return nil, cloudprovider.NewCreateError(err, failure.Reason, failure.Message)
	}
}

func (p *CloudProvider) launch(ctx context.Context, claim *karpv1.NodeClaim) (*karpv1.NodeClaim, error) {
	wanted, err := encodeClaim(claim)
	if err != nil {
		return nil, err
	}
	class, err := p.prepareClass(ctx, claim)
	if err != nil {
		return nil, err
	}
	reply, err := p.Remote.Create(ctx, &pb.CreateRequest{Class: class, Claim: wanted})
	if remote.Is(err, pb.Error_KIND_INSUFFICIENT_CAPACITY) || remote.Is(err, pb.Error_KIND_CLASS_NOT_READY) {
		return nil, err
	}
	if err != nil {
		p.unanswered.add(claim.UID, class.Name, p.Clock.Now())
		return nil, err
	}
	launched, err := p.hydrate(reply.Machine, wanted)
	if err != nil {
		p.unanswered.add(claim.UID, class.Name, p.Clock.Now())
		return nil, remote.Malformed(class, err)
	}
	p.unanswered.remove(claim.UID)
	return launched, nil
}

// prepareClass makes sure that the class will outlive the machine, even if the reply is lost.
func (p *CloudProvider) prepareClass(ctx context.Context, claim *karpv1.NodeClaim) (*pb.Class, error) {
	class, err := readClass(ctx, p.Uncached, claim.Spec.NodeClassRef)
	if err != nil {
		return nil, err
	}
	if !class.DeletionTimestamp.IsZero() {
		return nil, remote.NotReady("Terminating", "the NodeClass %s is being deleted", class.Name)
	}
	// Karpenter reads Ready only when it plans, and a claim may be older than that, or written by
	// hand. A claim that may have a machine already is left to the provider, which can look.
	ready := class.StatusConditions().Root()
	if ready.IsFalse() && ready.ObservedGeneration == class.Generation && !p.unanswered.has(claim.UID) {
		return nil, remote.NotReady(ready.Reason, "the NodeClass %s is not ready: %s", class.Name, ready.Message)
	}
	if !controllerutil.ContainsFinalizer(class, api.Finalizer) {
		return nil, fmt.Errorf("the NodeClass %s has no finalizer yet", class.Name)
	}
	resolved, err := p.Classes.Resolve(ctx, class)
	if err != nil {
		return nil, err
	}
	p.unanswered.inherit(class, p.Clock.Now())
	if !class.Status.MayHaveMachines {
		stored := class.DeepCopy()
		class.Status.MayHaveMachines = true
		if err := p.Kube.Status().Patch(ctx, class, client.MergeFrom(stored)); err != nil {
			return nil, fmt.Errorf("noting the launch on the NodeClass %s, %w", class.Name, err)
		}
	}
	return resolved, nil
}

func (p *CloudProvider) revalidate(className string) {
	class := &api.NodeClass{}
	class.Name = className
	select {
	case p.Rejected <- event.GenericEvent{Object: class}:
	default: // The next claim to be rejected asks again.
	}
}
