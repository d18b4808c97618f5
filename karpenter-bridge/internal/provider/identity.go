package provider

import (
	"context"
	"errors"
	"fmt"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"scalewright.dev/karpenter-bridge/internal/api"
)

// KnowsClaims fails if the cluster has launched claims and the provider lists none of their
// machines. That tells a provider that was renamed from a different one.
func (p *CloudProvider) KnowsClaims(ctx context.Context) error {
	var claims karpv1.NodeClaimList
	if err := p.Uncached.List(ctx, &claims); err != nil {
		return fmt.Errorf("listing NodeClaims, %w", err)
	}
	idsByClass := map[string][]string{}
	for _, claim := range claims.Items {
		if name := api.ClassName(claim.Spec.NodeClassRef); name != "" && claim.Status.ProviderID != "" {
			idsByClass[name] = append(idsByClass[name], claim.Status.ProviderID)
		}
	}
	var errs []error
	for name, ids := range idsByClass {
		err := p.listsAny(ctx, name, ids)
		if err == nil {
			return nil
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (p *CloudProvider) listsAny(ctx context.Context, className string, providerIDs []string) error {
	class, err := readClass(ctx, p.Uncached, &karpv1.NodeClassReference{Group: api.Group, Kind: api.Kind, Name: className})
	if err != nil {
		return err
	}
	listing, err := p.ListClass(ctx, class)
	if err != nil {
		return fmt.Errorf("listing the machines of the NodeClass %s, %w", className, err)
	}
	for _, id := range providerIDs {
		if listing.Machines[id] != nil {
			return nil
		}
	}
	return errors.Join(fmt.Errorf("it lists none of the machines of the NodeClass %s", className), listing.Gap)
}
