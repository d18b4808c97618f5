package provider

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"scalewright.dev/karpenter-bridge/internal/pb"
)

// standardKeys are those that Karpenter knows, besides a type's name.
var standardKeys = []string{
	corev1.LabelArchStable, corev1.LabelOSStable, corev1.LabelWindowsBuild,
	corev1.LabelTopologyZone, corev1.LabelTopologyRegion, karpv1.CapacityTypeLabelKey,
}

// decodeCatalog fails as a whole. A bad type that was skipped would go unnoticed.
func decodeCatalog(encoded []*pb.InstanceType, declaredKeys []string) ([]*cloudprovider.InstanceType, error) {
	if len(encoded) == 0 {
		return nil, errors.New("it lists no instance type")
	}
	keys := slices.Concat(standardKeys, declaredKeys, undeclaredKeys(encoded))
	names := sets.New[string]()
	var types []*cloudprovider.InstanceType
	for _, one := range encoded {
		if names.Has(one.Name) {
			return nil, fmt.Errorf("it lists the instance type %q twice", one.Name)
		}
		names.Insert(one.Name)
		decoded, err := decodeInstanceType(one, keys)
		if err != nil {
			return nil, fmt.Errorf("instance type %q: %w", one.Name, err)
		}
		types = append(types, decoded)
	}
	return types, nil
}

func decodeInstanceType(encoded *pb.InstanceType, keys []string) (*cloudprovider.InstanceType, error) {
	if err := checkInstanceType(encoded); err != nil {
		return nil, err
	}
	capacity, err := parseCapacity(encoded.Capacity)
	if err != nil {
		return nil, fmt.Errorf("capacity: %w", err)
	}
	overhead, err := parseResources(encoded.Overhead)
	if err != nil {
		return nil, fmt.Errorf("overhead: %w", err)
	}
	var offerings cloudprovider.Offerings
	for _, offering := range encoded.Offerings {
		offerings = append(offerings, &cloudprovider.Offering{
			Requirements: scheduling.NewLabelRequirements(offeringLabels(offering)),
			Price:        offering.Price,
			Available:    offering.Available,
		})
	}
	return &cloudprovider.InstanceType{
		Name:         encoded.Name,
		Requirements: typeRequirements(encoded, keys),
		Offerings:    offerings,
		Capacity:     capacity,
		// Karpenter panics if this is nil.
		Overhead: &cloudprovider.InstanceTypeOverhead{KubeReserved: overhead},
	}, nil
}

// typeRequirements names every key. A key that a type leaves out matches anything, so a pod that
// asks for a GPU model would be given a machine with no GPU.
func typeRequirements(encoded *pb.InstanceType, keys []string) scheduling.Requirements {
	offered := map[string][]string{}
	for _, offering := range encoded.Offerings {
		for key, value := range offeringLabels(offering) {
			offered[key] = append(offered[key], value)
		}
	}
	requirements := scheduling.NewLabelRequirements(encoded.Labels)
	for key, values := range offered {
		requirements.Add(scheduling.NewRequirement(key, corev1.NodeSelectorOpIn, values...))
	}
	for _, key := range keys {
		if absent := scheduling.NewRequirement(key, corev1.NodeSelectorOpDoesNotExist); !requirements.Has(absent.Key) {
			requirements.Add(absent)
		}
	}
	return requirements
}

func offeringLabels(offering *pb.Offering) map[string]string {
	labels := map[string]string{corev1.LabelTopologyZone: offering.Zone, karpv1.CapacityTypeLabelKey: offering.CapacityType}
	if offering.Region != "" {
		labels[corev1.LabelTopologyRegion] = offering.Region
	}
	return labels
}

func checkInstanceType(encoded *pb.InstanceType) error {
	if err := checkLabels(encoded.Labels, corev1.LabelInstanceTypeStable, corev1.LabelArchStable, corev1.LabelOSStable); err != nil {
		return err
	}
	if encoded.Labels[corev1.LabelInstanceTypeStable] != encoded.Name {
		return fmt.Errorf("the label %s differs from the name", corev1.LabelInstanceTypeStable)
	}
	for _, key := range slices.Sorted(maps.Keys(encoded.Labels)) {
		if !isProviderKey(key) {
			return fmt.Errorf("the label %s is reserved", key)
		}
	}
	seen := sets.New[string]()
	for _, offering := range encoded.Offerings {
		name := offering.Zone + "/" + offering.CapacityType
		if seen.Has(name) {
			return fmt.Errorf("the offering %q is listed twice", name)
		}
		seen.Insert(name)
		if err := checkOffering(offering, encoded.Labels); err != nil {
			return fmt.Errorf("offering %q: %w", name, err)
		}
	}
	return nil
}

func checkOffering(offering *pb.Offering, typeLabels map[string]string) error {
	if offering.CapacityType != karpv1.CapacityTypeOnDemand && offering.CapacityType != karpv1.CapacityTypeSpot {
		return errors.New("the capacity type is neither on-demand nor spot")
	}
	if math.IsNaN(offering.Price) || math.IsInf(offering.Price, 0) || offering.Price < 0 {
		return fmt.Errorf("the price is %v", offering.Price)
	}
	labels := offeringLabels(offering)
	for _, key := range slices.Sorted(maps.Keys(typeLabels)) {
		if own := labels[standardKey(key)]; own != "" && typeLabels[key] != "" && typeLabels[key] != own {
			return fmt.Errorf("it contradicts the type's label %s", key)
		}
	}
	return checkLabels(labels, corev1.LabelTopologyZone)
}
