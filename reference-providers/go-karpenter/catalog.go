package main

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
)

const (
	catalogLifetime = 5 * time.Minute
	soldOutLifetime = 3 * time.Minute
)

// stock is an offering in a project. The zero Offering stands for all of them.
type stock struct {
	project  string
	offering Offering
}

func (p *Provider) GetInstanceTypes(ctx context.Context, pool *karpv1.NodePool) ([]*cloudprovider.InstanceType, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	class, err := p.class(ctx, pool.Spec.Template.Spec.NodeClassRef)
	if err != nil {
		return nil, err
	}
	types, err := p.catalog(ctx, class)
	if err != nil {
		// Not wrapped: on a DeadlineExceeded the core gives up on every pool, not only on this one.
		return nil, fmt.Errorf("reading the instance types: %v", err)
	}
	var described []*cloudprovider.InstanceType
	for _, t := range types {
		described = append(described, p.describe(class.Spec.Project, t))
	}
	return described, nil
}

func (p *Provider) catalog(ctx context.Context, class *NodeClass) ([]Type, error) {
	if types, ok := p.catalogs.Get(class.Spec.Project); ok {
		return types.([]Type), nil
	}
	cloud, err := p.open(ctx, class)
	if err != nil {
		return nil, err
	}
	types, err := cloud.Types(ctx)
	if err == nil {
		p.catalogs.Set(class.Spec.Project, types, catalogLifetime)
	}
	return types, err
}

// ANCHOR: describe
// describe makes a new object each time, because the core remembers what an old one had available.
func (p *Provider) describe(project string, t Type) *cloudprovider.InstanceType {
	_, isAtQuota := p.soldOut.Get(stock{project: project})
	var offerings cloudprovider.Offerings
	var zones, capacityTypes []string
	for _, price := range t.Prices {
		_, isSoldOut := p.soldOut.Get(stock{project, Offering{t.Name, price.Zone, price.CapacityType}})
		offerings = append(offerings, &cloudprovider.Offering{
			Requirements: scheduling.NewLabelRequirements(map[string]string{
				corev1.LabelTopologyZone:    price.Zone,
				karpv1.CapacityTypeLabelKey: price.CapacityType,
			}),
			Price:     price.PerHour,
			Available: !isSoldOut && !isAtQuota,
		})
		zones, capacityTypes = append(zones, price.Zone), append(capacityTypes, price.CapacityType)
	}

	requirements := scheduling.NewLabelRequirements(t.Labels)
	requirements.Add(
		scheduling.NewRequirement(corev1.LabelInstanceTypeStable, corev1.NodeSelectorOpIn, t.Name),
		scheduling.NewRequirement(corev1.LabelTopologyZone, corev1.NodeSelectorOpIn, zones...),
		scheduling.NewRequirement(karpv1.CapacityTypeLabelKey, corev1.NodeSelectorOpIn, capacityTypes...),
	)
	// A key that is left out would match any value that a pod asks for.
	for key := range karpv1.WellKnownLabels {
		if !requirements.Has(key) && key != karpv1.NodePoolLabelKey {
			requirements.Add(scheduling.NewRequirement(key, corev1.NodeSelectorOpDoesNotExist))
		}
	}
	return &cloudprovider.InstanceType{
		Name:         t.Name,
		Requirements: requirements,
		Offerings:    offerings,
		Capacity:     t.Capacity.DeepCopy(),
		Overhead:     &cloudprovider.InstanceTypeOverhead{KubeReserved: t.Overhead.DeepCopy()},
	}
}

// ANCHOR_END: describe
