package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

const (
	orphanInterval = 2 * time.Minute
	orphanGrace    = 10 * time.Minute
)

// Orphans deletes machines that have no NodeClaim. The core only deletes claims that have no machine.
type Orphans struct{ *Provider }

// Register runs the collector on the leader alone.
func (o Orphans) Register(_ context.Context, m manager.Manager) error {
	return m.Add(manager.RunnableFunc(func(ctx context.Context) error {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			if err := o.eachClass(ctx, o.collect); err != nil {
				log.FromContext(ctx).Error(err, "failed collecting orphans")
			}
		}, orphanInterval)
		return nil
	}))
}

// ANCHOR: collect
func (o Orphans) collect(ctx context.Context, cloud account, class *NodeClass) error {
	// The cloud is read first. A claim is stored before its machine is created, so in this order a
	// machine with no claim has really lost it.
	machines, err := o.machines(ctx, cloud, class)
	if err != nil {
		return err
	}
	var claims karpv1.NodeClaimList
	var nodes corev1.NodeList
	if err := errors.Join(o.uncached.List(ctx, &claims), o.kube.List(ctx, &nodes)); err != nil {
		return err
	}
	var failures []error
	for _, machine := range machines {
		ownsIt := func(claim karpv1.NodeClaim) bool {
			isLaunching := claim.Status.ProviderID == "" && string(claim.UID) == machine.Tags.Claim
			return isLaunching || claim.Status.ProviderID == machine.ProviderID
		}
		mayRunPods := func(node corev1.Node) bool {
			return node.Spec.ProviderID == machine.ProviderID && !slices.ContainsFunc(node.Spec.Taints,
				func(taint corev1.Taint) bool { return taint.Key == karpv1.UnregisteredTaintKey })
		}
		switch {
		case slices.ContainsFunc(claims.Items, ownsIt), time.Since(machine.Created) < orphanGrace:
		case slices.ContainsFunc(nodes.Items, mayRunPods):
			failures = append(failures, fmt.Errorf("%s has no NodeClaim: drain and delete its Node", machine.ProviderID))
		default:
			log.FromContext(ctx).Info("deleting an orphan", "provider-id", machine.ProviderID)
			failures = append(failures, cloud.Delete(ctx, machine.ProviderID))
		}
	}
	return errors.Join(failures...)
}

// ANCHOR_END: collect
