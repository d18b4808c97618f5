package provider

import (
	"context"
	"fmt"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"scalewright.dev/karpenter-bridge/internal/api"
	"scalewright.dev/karpenter-bridge/internal/pb"
	"scalewright.dev/karpenter-bridge/internal/remote"
)

// IsDrifted fails when in doubt. An error changes nothing, and a reason replaces a healthy Node.
func (p *CloudProvider) IsDrifted(ctx context.Context, claim *karpv1.NodeClaim) (cloudprovider.DriftReason, error) {
	fingerprint, ok := claim.Annotations[api.FingerprintAnnotation]
	if !ok {
		// There is nothing to compare, and there never will be.
		return "", nil
	}
	class, err := p.resolve(ctx, claim.Spec.NodeClassRef)
	if err != nil {
		return "", err
	}
	id := claim.Status.ProviderID
	reply, err := p.Remote.CheckDrift(ctx, &pb.CheckDriftRequest{Class: class, ProviderId: id, Fingerprint: fingerprint})
	if err != nil {
		return "", fmt.Errorf("checking the machine %s for drift, %w", id, err)
	}
	if reply.Reason == "" {
		return "", nil
	}
	return cloudprovider.DriftReason(remote.Reason(reply.Reason, "ProviderDrifted", class)), nil
}
