package controllers

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/awslabs/operatorpkg/status"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"scalewright.dev/karpenter-bridge/internal/api"
	"scalewright.dev/karpenter-bridge/internal/remote"
)

// finalize keeps the class while anything needs its credentials.
func (c *NodeClass) finalize(ctx context.Context, class *api.NodeClass) error {
	if !controllerutil.ContainsFinalizer(class, api.Finalizer) {
		return nil
	}
	stored := class.DeepCopy()
	obstacle, err := c.inUse(ctx, class)
	if err != nil {
		return err
	}
	if obstacle != "" {
		class.StatusConditions(status.WithClock(c.cloud.Clock)).SetFalse(status.ConditionReady, "Terminating", obstacle)
		return c.saveStatus(ctx, stored, class)
	}
	controllerutil.RemoveFinalizer(class, api.Finalizer)
	return c.cloud.Kube.Patch(ctx, class, ifUnchanged(stored))
}

// trackUse keeps MayHaveMachines true to the facts, so that a class that has emptied can lose its
// Secret, or be deleted along with it, and hold nothing up.
func (c *NodeClass) trackUse(ctx context.Context, class *api.NodeClass) error {
	claims, err := claimsOf(ctx, c.cloud.Kube, class)
	if err != nil {
		return err
	}
	if c.cloud.Unsettled(class) || slices.ContainsFunc(claims, isLaunched) {
		class.Status.MayHaveMachines = true
	} else if class.Status.MayHaveMachines && len(claims) == 0 {
		obstacle, err := c.inUse(ctx, class)
		if err != nil {
			return err
		}
		class.Status.MayHaveMachines = obstacle != ""
	}
	return nil
}

// inUse says what still needs the class, or returns "". It looks in the order in which a launch
// leaves traces, so that one under way cannot slip between two looks.
func (c *NodeClass) inUse(ctx context.Context, class *api.NodeClass) (string, error) {
	claims, err := claimsOf(ctx, c.cloud.Uncached, class)
	if err != nil {
		return "", err
	}
	if len(claims) > 0 {
		return fmt.Sprintf("waiting for %d NodeClaim(s) to be deleted, such as %s", len(claims), claims[0].Name), nil
	}
	if c.cloud.Unsettled(class) {
		return "waiting up to ten minutes to see whether a failed launch, or one from before the bridge started, left a machine", nil
	}
	listing, err := c.cloud.ListClass(ctx, class)
	if doubt := cmp.Or(err, listing.Gap); doubt != nil && class.Status.MayHaveMachines {
		return fmt.Sprintf("cannot tell whether the class still has machines: %s. Repair that, or, if you know that it has none, remove the finalizer %s",
			remote.AsError(doubt).Message, api.Finalizer), nil
	}
	machines := 0
	for _, machine := range listing.Machines {
		if machine.ClassName == class.Name {
			machines++
		}
	}
	if machines > 0 {
		return fmt.Sprintf("waiting for %d machine(s) without a NodeClaim to be collected", machines), nil
	}
	if mayStrandMachines(class, listing.Account) {
		return remote.AsError(accountChanged(class, listing.Account)).Message, nil
	}
	return "", nil
}

func claimsOf(ctx context.Context, reader client.Reader, class *api.NodeClass) ([]karpv1.NodeClaim, error) {
	var claims karpv1.NodeClaimList
	if err := reader.List(ctx, &claims); err != nil {
		return nil, fmt.Errorf("listing NodeClaims, %w", err)
	}
	return slices.DeleteFunc(claims.Items, func(claim karpv1.NodeClaim) bool {
		return api.ClassName(claim.Spec.NodeClassRef) != class.Name
	}), nil
}

func isLaunched(claim karpv1.NodeClaim) bool { return claim.Status.ProviderID != "" }
