package controllers

import (
	"context"

	"scalewright.dev/karpenter-bridge/internal/api"
	"scalewright.dev/karpenter-bridge/internal/provider"
	"scalewright.dev/karpenter-bridge/internal/remote"
)

// checkMove refuses a class that was pointed at another account while it may have machines. Nothing
// would ever look for those again.
func (c *NodeClass) checkMove(ctx context.Context, class *api.NodeClass, account string) error {
	if !mayStrandMachines(class, account) {
		return nil
	}
	listing, err := c.cloud.ListClass(ctx, class)
	if err != nil {
		return err
	}
	for _, machine := range listing.Machines {
		// The machines are within reach, so it is the same account under a new token's name.
		if machine.ClassName == class.Name && machine.Account == account {
			return nil
		}
	}
	if listing.Gap != nil {
		// They may all be in the gap.
		return listing.Gap
	}
	return accountChanged(class, account)
}

func mayStrandMachines(class *api.NodeClass, account string) bool {
	hasMoved := class.Status.Account != "" && account != "" && account != class.Status.Account
	return hasMoved && class.Status.MayHaveMachines && class.Annotations[api.AccountAnnotation] != account
}

func accountChanged(class *api.NodeClass, account string) error {
	return remote.NotReady("AccountChanged",
		"the class may have machines in the account %q, but now points at %q. Restore its credentials, or, if you know that it has none there, run: %s",
		class.Status.Account, account, provider.AcceptAccountCommand("nodeclasses."+api.Group, class.Name, account))
}
