package main

import (
	"context"

	"github.com/awslabs/operatorpkg/status"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
)

// ANCHOR: interface
type CloudProvider interface {
	// Start one machine that satisfies the claim, and say what you chose.
	Create(context.Context, *karpv1.NodeClaim) (*karpv1.NodeClaim, error)
	// Remove the claim's machine. You are asked again until you answer "not found".
	Delete(context.Context, *karpv1.NodeClaim) error
	// Say whether the machine with this provider ID still exists.
	Get(ctx context.Context, providerID string) (*karpv1.NodeClaim, error)
	// Name every machine that you have created for this cluster.
	List(context.Context) ([]*karpv1.NodeClaim, error)
	// Describe what this pool could launch: resources, labels, zones and prices.
	GetInstanceTypes(context.Context, *karpv1.NodePool) ([]*cloudprovider.InstanceType, error)
	// Give a reason if the machine no longer matches its NodeClass and should be replaced.
	IsDrifted(context.Context, *karpv1.NodeClaim) (cloudprovider.DriftReason, error)
	// Restart the machine without replacing it, or say that you cannot.
	Reboot(ctx context.Context, claim *karpv1.NodeClaim, operationID string) error
	// List the Node conditions that call for a repair, and how long to tolerate each.
	RepairPolicies() []cloudprovider.RepairPolicy
	// Name the provider, for metrics.
	Name() string
	// Return an empty object of each NodeClass kind that is yours.
	GetSupportedNodeClasses() []status.Object
}

// ANCHOR_END: interface

// These stop compiling when a new release of Karpenter adds, removes or changes a method.
var (
	_ CloudProvider               = cloudprovider.CloudProvider(nil)
	_ cloudprovider.CloudProvider = CloudProvider(nil)
)
