package provider

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"scalewright.dev/karpenter-bridge/internal/api"
	"scalewright.dev/karpenter-bridge/internal/remote"
)

var classLabelKey = karpv1.NodeClassLabelKey(schema.GroupKind{Group: api.Group, Kind: api.Kind})

// DeclareAliases has Karpenter read the provider's other keys for zone and region as the standard
// ones. Call it before DeclareLabels, which adds to the keys that are taken.
func DeclareAliases(identity remote.Identity) error {
	for standard, aliases := range aliasesOf(identity) {
		for _, alias := range aliases {
			if !isProviderKey(alias) || karpv1.WellKnownLabels.Has(alias) || alias == classLabelKey {
				return fmt.Errorf("the provider declares %q as another key for %s, but it is invalid or reserved", alias, standard)
			}
			if meaning := standardKey(alias); meaning != alias && meaning != standard {
				return fmt.Errorf("the provider declares %q as another key for %s, but it stands for %s", alias, standard, meaning)
			}
			karpv1.NormalizedLabels[alias] = standard
		}
	}
	return nil
}

func aliasesOf(identity remote.Identity) map[string][]string {
	return map[string][]string{corev1.LabelTopologyZone: identity.ZoneKeys, corev1.LabelTopologyRegion: identity.RegionKeys}
}

// standardKey resolves a provider's alias, or a label's beta spelling.
func standardKey(key string) string { return cmp.Or(karpv1.NormalizedLabels[key], key) }

func isPlaceKey(key string) bool {
	standard := standardKey(key)
	return standard == corev1.LabelTopologyZone || standard == corev1.LabelTopologyRegion
}

// placeLabels returns the machine's labels, with its zone and region under all their keys. It fails
// if the Node would be labelled with a place that it is not in.
func placeLabels(machine, claim map[string]string, identity remote.Identity) (map[string]string, error) {
	for _, labels := range []map[string]string{machine, claim} {
		for _, key := range slices.Sorted(maps.Keys(labels)) {
			if place, ok := machine[standardKey(key)]; ok && isPlaceKey(key) && labels[key] != place {
				return nil, fmt.Errorf("the machine is in %q, but its Node would have the label %s=%s", place, key, labels[key])
			}
		}
	}
	placed := maps.Clone(machine)
	for standard, aliases := range aliasesOf(identity) {
		if place, ok := machine[standard]; ok {
			for _, alias := range aliases {
				placed[alias] = place
			}
		}
	}
	return placed, nil
}
