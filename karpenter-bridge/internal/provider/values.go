package provider

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Arithmetic on a quantity such as 1e999999999 does not end in any useful time.
var hugeExponent = regexp.MustCompile(`[eE][-+]?[0-9]{3}`)

// parseResources and checkLabels go in key order, so that one fault always gives one message.
func parseResources(texts map[string]string) (corev1.ResourceList, error) {
	resources := corev1.ResourceList{}
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		if len(validation.IsQualifiedName(name)) > 0 {
			return nil, fmt.Errorf("%q is not the name of a resource", name)
		}
		if hugeExponent.MatchString(texts[name]) {
			return nil, fmt.Errorf("%s is %q, which is out of range", name, texts[name])
		}
		quantity, err := resource.ParseQuantity(texts[name])
		if err != nil || quantity.Sign() < 0 {
			return nil, fmt.Errorf("%s is %q, which is not a quantity of zero or more", name, texts[name])
		}
		resources[corev1.ResourceName(name)] = quantity
	}
	return resources, nil
}

// parseCapacity also insists on the three resources without which no pod fits.
func parseCapacity(texts map[string]string) (corev1.ResourceList, error) {
	resources, err := parseResources(texts)
	if err != nil {
		return nil, err
	}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods} {
		if quantity := resources[name]; quantity.IsZero() {
			return nil, fmt.Errorf("%s is missing or zero", name)
		}
	}
	return resources, nil
}

func checkLabels(labels map[string]string, required ...string) error {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if len(validation.IsQualifiedName(key)) > 0 || len(validation.IsValidLabelValue(labels[key])) > 0 {
			return fmt.Errorf("%q: %q is not a valid label", key, labels[key])
		}
	}
	for _, key := range required {
		if labels[key] == "" {
			return fmt.Errorf("the label %s is missing", key)
		}
	}
	return nil
}
