package provider

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"scalewright.dev/karpenter-bridge/internal/api"
	"scalewright.dev/karpenter-bridge/internal/pb"
)

// Reading every claim is too much work for each GetInstanceTypes. A claim that is missed for this
// long comes to no harm: Karpenter looks for its offering only once it is an hour old.
const claimsMemory = time.Minute

// completion is a catalog's types, together with those that only claims still know.
type completion struct {
	mutex   sync.Mutex
	types   []*cloudprovider.InstanceType
	expires time.Time
}

// withDelisted adds what has left the catalog and still has a claim. Karpenter would replace
// those claims' Nodes as drifted. The claims are the record, so it outlasts any restart.
func (p *CloudProvider) withDelisted(ctx context.Context, className string, current *catalog) ([]*cloudprovider.InstanceType, error) {
	complete := &current.complete
	complete.mutex.Lock()
	defer complete.mutex.Unlock()
	if p.Clock.Now().Before(complete.expires) {
		return complete.types, nil
	}
	claims, err := p.LaunchedClaims(ctx, className)
	if err != nil {
		return nil, err
	}
	complete.types, complete.expires = p.addOfferings(current.types, claims), p.Clock.Now().Add(claimsMemory)
	return complete.types, nil
}

// LaunchedClaims returns the class's claims that have a machine. They share their maps and slices
// with the manager's cache, so the caller must not change them.
func (p *CloudProvider) LaunchedClaims(ctx context.Context, className string) ([]karpv1.NodeClaim, error) {
	var claims karpv1.NodeClaimList
	if err := p.Kube.List(ctx, &claims, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing NodeClaims, %w", err)
	}
	return slices.DeleteFunc(claims.Items, func(claim karpv1.NodeClaim) bool {
		return claim.Status.ProviderID == "" || api.ClassName(claim.Spec.NodeClassRef) != className
	}), nil
}

// addOfferings leaves the listed types as they are, since Karpenter may be using them.
func (p *CloudProvider) addOfferings(listed []*cloudprovider.InstanceType, claims []karpv1.NodeClaim) []*cloudprovider.InstanceType {
	types, positions := slices.Clone(listed), map[string]int{}
	for i, listedType := range types {
		positions[listedType.Name] = i
	}
	seen := map[[3]string]bool{}
	for i := range claims {
		labels := claims[i].Labels
		name, zone, capacityType := labels[corev1.LabelInstanceTypeStable], labels[corev1.LabelTopologyZone], labels[karpv1.CapacityTypeLabelKey]
		key, offering := [3]string{name, zone, capacityType}, &pb.Offering{Zone: zone, CapacityType: capacityType}
		if seen[key] || name == "" || checkOffering(offering, nil) != nil {
			continue
		}
		seen[key] = true
		if _, isKnown := positions[name]; !isKnown {
			positions[name] = len(types)
			types = append(types, p.typeOf(name, &claims[i]))
		}
		types[positions[name]] = withOffering(types[positions[name]], offering)
	}
	return types
}

// typeOf matches no label but its name. Nothing is ever launched from it.
func (p *CloudProvider) typeOf(name string, claim *karpv1.NodeClaim) *cloudprovider.InstanceType {
	named := &pb.InstanceType{Labels: map[string]string{corev1.LabelInstanceTypeStable: name}}
	return &cloudprovider.InstanceType{
		Name:         name,
		Requirements: typeRequirements(named, slices.Concat(standardKeys, p.Identity.LabelKeys)),
		Capacity:     claim.Status.Capacity.DeepCopy(),
		Overhead:     &cloudprovider.InstanceTypeOverhead{KubeReserved: resources.Subtract(claim.Status.Capacity, claim.Status.Allocatable)},
	}
}

// withOffering adds an offering that is unavailable and free, so that no replacement looks cheaper.
// Its zone stays out of the type's requirements, or Karpenter would try to spread pods over it.
func withOffering(known *cloudprovider.InstanceType, offering *pb.Offering) *cloudprovider.InstanceType {
	if _, isListed := known.OfferingPrice(offering.Zone, offering.CapacityType); isListed {
		return known
	}
	extended := known.DeepCopy()
	extended.Offerings = append(extended.Offerings, &cloudprovider.Offering{Requirements: scheduling.NewLabelRequirements(offeringLabels(offering))})
	return extended
}
