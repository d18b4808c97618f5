package provider

import (
	"context"
	"fmt"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"scalewright.dev/karpenter-bridge/internal/pb"
	"scalewright.dev/karpenter-bridge/internal/remote"
)

// Delete returns nil for "still going". Only NodeClaimNotFoundError releases the finalizers.
func (p *CloudProvider) Delete(ctx context.Context, claim *karpv1.NodeClaim) error {
	id := claim.Status.ProviderID
	if id == "" {
		// If a lost reply left a machine, it is collected as an orphan once the claim has gone.
		return cloudprovider.NewNodeClaimNotFoundError(fmt.Errorf("the NodeClaim %s has no provider ID", claim.Name))
	}
	class, err := p.resolve(ctx, claim.Spec.NodeClassRef)
	if err != nil {
		return err
	}
	reply, err := p.Remote.Delete(ctx, &pb.DeleteRequest{Class: class, ProviderId: id, ClaimUid: string(claim.UID)})
	if remote.Is(err, pb.Error_KIND_NOT_FOUND) {
		return p.notFound(ctx, claim, reply.Account, err)
	}
	if err != nil {
		return fmt.Errorf("deleting the machine %s, %w", id, err)
	}
	return p.recordAccount(ctx, claim, reply.Account)
}
