package provider

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"scalewright.dev/karpenter-bridge/internal/pb"
	"scalewright.dev/karpenter-bridge/internal/remote"
)

const (
	rebootAfter  = 10 * time.Minute
	replaceAfter = 30 * time.Minute
)

// RepairPolicies count only with the feature gate NodeRepair.
func (p *CloudProvider) RepairPolicies() []cloudprovider.RepairPolicy {
	// Karpenter wants exactly one policy with no pattern, and uses it only where no pattern matches.
	policies := []cloudprovider.RepairPolicy{unready(corev1.ConditionFalse, "", replaceAfter, cloudprovider.ReplaceNode)}
	for _, status := range []corev1.ConditionStatus{corev1.ConditionFalse, corev1.ConditionUnknown} {
		policies = append(policies, unready(status, ".*", replaceAfter, cloudprovider.ReplaceNode))
		if p.Identity.CanReboot {
			policies = append(policies, unready(status, ".*", rebootAfter, cloudprovider.RebootNode))
		}
	}
	return policies
}

func unready(status corev1.ConditionStatus, reasons string, after time.Duration, action cloudprovider.RepairAction) cloudprovider.RepairPolicy {
	return cloudprovider.RepairPolicy{
		ConditionType:      corev1.NodeReady,
		ConditionStatus:    status,
		ReasonRegex:        reasons,
		TolerationDuration: after,
		Action:             action,
		// Kubernetes has evicted what it can by now, and a drain would wait on a kubelet that is down.
		TerminationGracePeriod: new(time.Duration(0)),
	}
}

// Reboot is tried again on a plain error. On each of the three typed ones Karpenter deletes the claim.
func (p *CloudProvider) Reboot(ctx context.Context, claim *karpv1.NodeClaim, operationID string) error {
	if !p.Identity.CanReboot {
		return cloudprovider.NewNodeRebootNotImplementedError()
	}
	class, err := p.resolve(ctx, claim.Spec.NodeClassRef)
	if err != nil {
		return err
	}
	id := claim.Status.ProviderID
	reply, err := p.Remote.Reboot(ctx, &pb.RebootRequest{Class: class, ProviderId: id, ClaimUid: string(claim.UID), OperationId: operationID})
	switch {
	case remote.Is(err, pb.Error_KIND_NOT_FOUND):
		return p.notFound(ctx, claim, reply.Account, err)
	case remote.Is(err, pb.Error_KIND_CLASS_NOT_READY):
		return cloudprovider.NewNodeRebootFailedError(err)
	case err != nil:
		return fmt.Errorf("rebooting the machine %s, %w", id, err)
	}
	return nil
}
