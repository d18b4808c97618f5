package provider

import (
	"context"
	"fmt"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"scalewright.dev/karpenter-bridge/internal/pb"
	"scalewright.dev/karpenter-bridge/internal/remote"
)

// ANCHOR: delete
// Delete returns nil for "still going". Only NodeClaimNotFoundError releases the finalizers.
func (p *CloudProvider) Delete(ctx context.Context, claim *karpv1.NodeClaim) error {
	class, err := p.resolve(ctx, claim.Spec.NodeClassRef)
	if err != nil {
		return err
	}
	id := claim.Status.ProviderID
	reply, err := p.Remote.Delete(ctx, &pb.DeleteRequest{Class: class, ProviderId: id, ClaimUid: string(claim.UID)})
	if remote.Is(err, pb.Error_KIND_NOT_FOUND) {
		return p.notFound(claim, reply.Account, err)
	}
	if err != nil {
		return fmt.Errorf("deleting the machine %s, %w", id, err)
	}
	return p.recordAccount(ctx, claim, reply.Account)
}

// ANCHOR_END: delete
