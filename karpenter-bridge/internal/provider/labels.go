package provider

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"scalewright.dev/karpenter-bridge/internal/pb"
)

// DeclareLabels lets pods select the provider's own labels. Call it before any controller starts:
// the set is global, and has no lock.
func DeclareLabels(keys []string) error {
	for _, key := range keys {
		if !isProviderKey(key) {
			return fmt.Errorf("the provider declares the label key %q, which is invalid or reserved", key)
		}
	}
	karpv1.WellKnownLabels.Insert(keys...)
	return nil
}

func isProviderKey(key string) bool {
	return len(validation.IsQualifiedName(key)) == 0 && karpv1.IsRestrictedLabel(key) == nil && key != karpv1.NodePoolLabelKey
}

func undeclaredKeys(types []*pb.InstanceType) []string {
	keys := sets.New[string]()
	for _, instanceType := range types {
		for key := range instanceType.Labels {
			if !karpv1.WellKnownLabels.Has(key) && karpv1.NormalizedLabels[key] == "" {
				keys.Insert(key)
			}
		}
	}
	return sets.List(keys)
}
