package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
)

// ANCHOR: delete
func (p *Provider) Delete(ctx context.Context, claim *karpv1.NodeClaim) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	class, err := p.class(ctx, claim.Spec.NodeClassRef)
	if err != nil {
		return err
	}
	cloud, err := p.open(ctx, class)
	if err != nil {
		return err
	}
	machine, err := cloud.Get(ctx, claim.Status.ProviderID)
	switch {
	case errors.Is(err, ErrNotFound):
		return cloudprovider.NewNodeClaimNotFoundError(err)
	case err != nil:
		return err
	case machine.Tags.Cluster != p.cluster || machine.Tags.Claim != string(claim.UID):
		return fmt.Errorf("refusing to delete %s, which is not tagged for this claim", machine.ProviderID)
	}
	return cloud.Delete(ctx, machine.ProviderID)
}

// ANCHOR_END: delete

// Get is given no class, so it asks in the project of each. "Not found" needs an answer from all.
func (p *Provider) Get(ctx context.Context, providerID string) (*karpv1.NodeClaim, error) {
	var found *karpv1.NodeClaim
	err := p.eachClass(ctx, func(ctx context.Context, cloud account, _ *NodeClass) error {
		machine, err := cloud.Get(ctx, providerID)
		if err == nil {
			found = claimFor(machine)
		} else if !errors.Is(err, ErrNotFound) {
			return err
		}
		return nil
	})
	if found != nil {
		return found, nil
	}
	if err != nil {
		return nil, err
	}
	return nil, cloudprovider.NewNodeClaimNotFoundError(ErrNotFound)
}

// List fails as a whole if any class does, because the core takes a missing machine for a dead one.
func (p *Provider) List(ctx context.Context) ([]*karpv1.NodeClaim, error) {
	var claims []*karpv1.NodeClaim
	err := p.eachClass(ctx, func(ctx context.Context, cloud account, class *NodeClass) error {
		machines, err := p.machines(ctx, cloud, class)
		for _, machine := range machines {
			claims = append(claims, claimFor(machine))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return claims, nil
}

// eachClass visits every class that may have machines, and goes on after one of them fails.
func (p *Provider) eachClass(ctx context.Context, visit func(context.Context, account, *NodeClass) error) error {
	classes, err := p.usedClasses(ctx)
	failures := []error{err}
	for _, class := range classes {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		cloud, err := p.open(ctx, &class)
		if err == nil {
			err = visit(ctx, cloud, &class)
		}
		cancel()
		if err != nil {
			failures = append(failures, fmt.Errorf("NodeClass %s: %w", class.Name, err))
		}
	}
	return errors.Join(failures...)
}

// machines checks the tags itself, so that a mistake in a cloud's filter cannot cost another
// cluster its machines.
func (p *Provider) machines(ctx context.Context, cloud Cloud, class *NodeClass) ([]Machine, error) {
	machines, err := cloud.List(ctx, p.cluster)
	isOthers := func(m Machine) bool { return m.Tags.Cluster != p.cluster || m.Tags.Class != class.Name }
	return slices.DeleteFunc(machines, isOthers), err
}

func claimFor(machine Machine) *karpv1.NodeClaim {
	return &karpv1.NodeClaim{Status: karpv1.NodeClaimStatus{ProviderID: machine.ProviderID}}
}
