package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"

	"scalewright.dev/karpenter-bridge/internal/pb"
	"scalewright.dev/karpenter-bridge/internal/remote"
)

// Get is given no class, so it takes the class, and with it the credentials, from the claim.
func (p *CloudProvider) Get(ctx context.Context, providerID string) (*karpv1.NodeClaim, error) {
	if providerID == "" {
		// Every claim that is still launching has this ID, and no machine does.
		return nil, cloudprovider.NewNodeClaimNotFoundError(errors.New("the provider ID is empty"))
	}
	claims, err := nodeclaimutils.ListManaged(ctx, p.Kube, p, nodeclaimutils.ForProviderID(providerID))
	if err != nil {
		return nil, fmt.Errorf("looking for the NodeClaim of %s, %w", providerID, err)
	}
	if len(claims) != 1 {
		return p.search(ctx, providerID)
	}
	machine, err := p.MachineOf(ctx, claims[0])
	if err != nil {
		return nil, err
	}
	return p.describe(machine), nil
}

// MachineOf reads a launched claim's machine. It fails with NodeClaimNotFoundError only on proof.
func (p *CloudProvider) MachineOf(ctx context.Context, claim *karpv1.NodeClaim) (*pb.Machine, error) {
	providerID := claim.Status.ProviderID
	class, err := p.resolve(ctx, claim.Spec.NodeClassRef)
	if err != nil {
		return nil, err
	}
	reply, err := p.Remote.Get(ctx, &pb.GetRequest{Class: class, ProviderId: providerID, ClaimUid: string(claim.UID)})
	switch {
	case remote.Is(err, pb.Error_KIND_NOT_FOUND):
		return nil, p.notFound(ctx, claim, reply.Account, err)
	case err != nil:
		return nil, fmt.Errorf("reading the machine %s, %w", providerID, err)
	case reply.Machine.GetProviderId() != providerID:
		return nil, remote.Malformed(class, errors.New("it does not hold the machine that was asked for"))
	}
	if err := p.recordAccount(ctx, claim, cmp.Or(reply.Machine.Account, reply.Account)); err != nil {
		return nil, err
	}
	return reply.Machine, nil
}

// search serves a Node that has outlived its claim.
func (p *CloudProvider) search(ctx context.Context, providerID string) (*karpv1.NodeClaim, error) {
	inventory, err := p.ListAll(ctx)
	if err != nil {
		return nil, err
	}
	if found, ok := inventory.Machines[providerID]; ok {
		return p.describe(found.Machine), nil
	}
	if inventory.Gaps != nil {
		return nil, inventory.Gaps
	}
	return nil, cloudprovider.NewNodeClaimNotFoundError(fmt.Errorf("no NodeClass lists the machine %q", providerID))
}
