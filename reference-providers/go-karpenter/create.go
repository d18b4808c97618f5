package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/awslabs/operatorpkg/status"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"
)

// ANCHOR: create
func (p *Provider) Create(ctx context.Context, claim *karpv1.NodeClaim) (*karpv1.NodeClaim, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	launched, err := p.launch(ctx, claim)
	switch {
	case errors.Is(err, ErrSoldOut), errors.Is(err, ErrQuota):
		return nil, cloudprovider.NewInsufficientCapacityError(err)
	case errors.Is(err, ErrRefused):
		return nil, cloudprovider.NewNodeClassNotReadyError(err)
	}
	return launched, err
}

func (p *Provider) launch(ctx context.Context, claim *karpv1.NodeClaim) (*karpv1.NodeClaim, error) {
	class, err := p.class(ctx, claim.Spec.NodeClassRef)
	if err != nil {
		return nil, err
	}
	cloud, err := p.open(ctx, class)
	if err != nil {
		return nil, err
	}
	types, err := p.catalog(ctx, class)
	if err != nil {
		return nil, err
	}

	// 1. An earlier call may have created the machine, even if that call failed.
	lostReply, isWaiting := p.unanswered.Get(claim.UID)
	machines, err := p.machines(ctx, cloud, class)
	if err != nil {
		return nil, err
	}
	for _, machine := range machines {
		if machine.Tags.Claim == string(claim.UID) {
			return p.hydrate(class, machine, types)
		}
	}
	if isWaiting {
		return nil, lostReply.(error)
	}
	if !class.DeletionTimestamp.IsZero() || !class.StatusConditions().IsTrue(status.ConditionReady) {
		return nil, fmt.Errorf("%w: %s is not ready", ErrRefused, class.Name)
	}

	// 2. Try the offerings that suit the claim, cheapest first.
	project, settings := class.Spec.Project, class.Spec.Settings
	tags := Tags{Cluster: p.cluster, Class: class.Name, Claim: string(claim.UID), SettingsHash: settings.Hash()}
	for _, offering := range p.candidates(project, claim, types) {
		machine, err := cloud.Create(ctx, MachineSpec{claim.Name, offering, tags}, settings, cloud.userData)
		switch {
		case err == nil:
			// 3. Tell the core what it got.
			return p.hydrate(class, machine, types)
		case errors.Is(err, ErrSoldOut):
			p.soldOut.Set(stock{project, offering}, true, soldOutLifetime)
			continue
		case errors.Is(err, ErrQuota):
			p.soldOut.Set(stock{project: project}, true, soldOutLifetime)
		case !errors.Is(err, ErrRefused):
			// The machine may exist. Create no other until the list has had time to show it.
			p.unanswered.Set(claim.UID, err, listLag)
		}
		return nil, err
	}
	return nil, fmt.Errorf("no available offering suits the claim: %w", ErrSoldOut)
}

// ANCHOR_END: create

// ANCHOR: candidates
func (p *Provider) candidates(project string, claim *karpv1.NodeClaim, types []Type) []Offering {
	wanted := scheduling.NewNodeSelectorRequirementsWithMinValues(claim.Spec.Requirements...)
	var suitable []Offering
	prices := map[Offering]float64{}
	for _, t := range types {
		it := p.describe(project, t)
		if it.Requirements.Intersects(wanted) != nil || !resources.Fits(claim.Spec.Resources.Requests, it.Allocatable()) {
			continue
		}
		for _, each := range it.Offerings.Available().Compatible(wanted) {
			offering := Offering{t.Name, each.Zone(), each.CapacityType()}
			suitable, prices[offering] = append(suitable, offering), each.Price
		}
	}
	slices.SortStableFunc(suitable, func(a, b Offering) int { return cmp.Compare(prices[a], prices[b]) })
	return suitable
}

// ANCHOR_END: candidates

// ANCHOR: hydrate
func (p *Provider) hydrate(class *NodeClass, machine Machine, types []Type) (*karpv1.NodeClaim, error) {
	at := slices.IndexFunc(types, func(t Type) bool { return t.Name == machine.Type })
	if at < 0 {
		return nil, fmt.Errorf("the type %q of %s is not in the catalog", machine.Type, machine.ProviderID)
	}
	claim := claimFor(machine)
	claim.Labels = map[string]string{
		corev1.LabelInstanceTypeStable: machine.Type,
		corev1.LabelTopologyZone:       machine.Zone,
		karpv1.CapacityTypeLabelKey:    machine.CapacityType,
	}
	maps.Copy(claim.Labels, types[at].Labels)
	claim.Annotations = map[string]string{HashAnnotation: machine.Tags.SettingsHash}
	it := p.describe(class.Spec.Project, types[at])
	claim.Status.Capacity, claim.Status.Allocatable = it.Capacity, it.Allocatable()
	return claim, nil
}

// ANCHOR_END: hydrate
