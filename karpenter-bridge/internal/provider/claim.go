package provider

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"scalewright.dev/karpenter-bridge/internal/api"
	"scalewright.dev/karpenter-bridge/internal/pb"
)

var operators = map[corev1.NodeSelectorOperator]pb.Requirement_Operator{
	corev1.NodeSelectorOpIn:           pb.Requirement_OPERATOR_IN,
	corev1.NodeSelectorOpNotIn:        pb.Requirement_OPERATOR_NOT_IN,
	corev1.NodeSelectorOpExists:       pb.Requirement_OPERATOR_EXISTS,
	corev1.NodeSelectorOpDoesNotExist: pb.Requirement_OPERATOR_DOES_NOT_EXIST,
	corev1.NodeSelectorOpGt:           pb.Requirement_OPERATOR_GT,
	corev1.NodeSelectorOpLt:           pb.Requirement_OPERATOR_LT,
	karpv1.NodeSelectorOpGte:          pb.Requirement_OPERATOR_GTE,
	karpv1.NodeSelectorOpLte:          pb.Requirement_OPERATOR_LTE,
}

func encodeClaim(claim *karpv1.NodeClaim) (*pb.Claim, error) {
	encoded := &pb.Claim{Uid: string(claim.UID), Name: claim.Name, Labels: claim.Labels, Requests: map[string]string{}}
	for _, requirement := range claim.Spec.Requirements {
		operator, ok := operators[requirement.Operator]
		if !ok {
			return nil, fmt.Errorf("the requirement on %s has the unknown operator %q", requirement.Key, requirement.Operator)
		}
		// A claim that was written by hand may still use an alias.
		key := standardKey(requirement.Key)
		encoded.Requirements = append(encoded.Requirements, &pb.Requirement{Key: key, Operator: operator, Values: requirement.Values})
	}
	// The Node gets the claim's labels wherever it is, so a label that names a place must choose it.
	for _, key := range slices.Sorted(maps.Keys(claim.Labels)) {
		if isPlaceKey(key) {
			place := &pb.Requirement{Key: standardKey(key), Operator: pb.Requirement_OPERATOR_IN, Values: []string{claim.Labels[key]}}
			encoded.Requirements = append(encoded.Requirements, place)
		}
	}
	for name, quantity := range claim.Spec.Resources.Requests {
		encoded.Requests[string(name)] = quantity.String()
	}
	for _, taint := range slices.Concat(claim.Spec.Taints, claim.Spec.StartupTaints) {
		encoded.Taints = append(encoded.Taints, &pb.Taint{Key: taint.Key, Value: taint.Value, Effect: string(taint.Effect)})
	}
	return encoded, nil
}

// hydrate fills in the fields that Karpenter reads from the result of Create.
func (p *CloudProvider) hydrate(machine *pb.Machine, claim *pb.Claim) (*karpv1.NodeClaim, error) {
	if err := checkLaunched(machine, p.ClusterUID, claim.Uid); err != nil {
		return nil, err
	}
	labels, err := placeLabels(machine.Labels, claim.Labels, p.Identity)
	if err != nil {
		return nil, err
	}
	capacity, err := parseCapacity(machine.Capacity)
	if err != nil {
		return nil, fmt.Errorf("capacity: %w", err)
	}
	allocatable, err := parseCapacity(machine.Allocatable)
	if err != nil {
		return nil, fmt.Errorf("allocatable: %w", err)
	}
	return &karpv1.NodeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Labels: labels,
			// These come back on the claim that Delete and IsDrifted are given.
			Annotations: map[string]string{
				api.AccountAnnotation:     machine.Account,
				api.FingerprintAnnotation: machine.Fingerprint,
			},
		},
		Status: karpv1.NodeClaimStatus{ProviderID: machine.ProviderId, Capacity: capacity, Allocatable: allocatable},
	}, nil
}

func checkLaunched(machine *pb.Machine, clusterUID, claimUID string) error {
	switch {
	case machine.GetProviderId() == "":
		// Karpenter would count the claim as launched, and stall every NodePool for 15 minutes.
		return errors.New("it has no machine with a provider ID")
	case machine.Account == "":
		return errors.New("the machine has no account")
	case machine.ClusterUid != clusterUID || machine.ClaimUid != claimUID:
		return errors.New("the machine is not tagged with this cluster and this claim")
	}
	return checkLabels(machine.Labels,
		corev1.LabelInstanceTypeStable, corev1.LabelArchStable, corev1.LabelOSStable,
		corev1.LabelTopologyZone, karpv1.CapacityTypeLabelKey,
	)
}

// describe fills in all that Karpenter reads from the results of Get and List.
func (p *CloudProvider) describe(machine *pb.Machine) *karpv1.NodeClaim {
	claim := &karpv1.NodeClaim{Status: karpv1.NodeClaimStatus{ProviderID: machine.ProviderId}}
	// Karpenter counts a machine with this timestamp as gone.
	if machine.State == pb.Machine_STATE_DELETING || machine.State == pb.Machine_STATE_FAILED {
		claim.DeletionTimestamp = new(metav1.NewTime(p.Clock.Now()))
	}
	return claim
}
