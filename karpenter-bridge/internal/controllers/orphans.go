package controllers

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"scalewright.dev/karpenter-bridge/internal/pb"
	"scalewright.dev/karpenter-bridge/internal/provider"
	"scalewright.dev/karpenter-bridge/internal/remote"
)

// Orphans deletes machines that have no claim. Karpenter only deletes claims that have no machine.
type Orphans struct {
	cloud    *provider.CloudProvider
	interval time.Duration
}

func NewOrphans(cloud *provider.CloudProvider, interval time.Duration) *Orphans {
	return &Orphans{cloud, interval}
}

// Register runs the collector on the leader alone. A failure brings no backoff, or one broken
// class would slow collection for all the others.
func (o *Orphans) Register(_ context.Context, mgr manager.Manager) error {
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		logger := mgr.GetLogger().WithValues("controller", "bridge.orphans")
		wait.UntilWithContext(log.IntoContext(ctx, logger), func(ctx context.Context) {
			if err := o.Collect(ctx); err != nil && ctx.Err() == nil {
				logger.Error(err, "failed collecting orphans")
			}
		}, o.interval)
		return nil
	}))
}

// ANCHOR: collect
// Collect reads the cloud first, and then the claims, uncached. A claim is stored before its
// machine is launched, so in that order a machine with no claim has really lost it.
func (o *Orphans) Collect(ctx context.Context) error {
	survey, err := o.cloud.Survey(ctx)
	if err != nil {
		return err
	}
	var claims karpv1.NodeClaimList
	if err := o.cloud.Uncached.List(ctx, &claims); err != nil {
		return fmt.Errorf("listing NodeClaims, %w", err)
	}
	owners, launching := map[string]*karpv1.NodeClaim{}, sets.New[string]()
	for i, claim := range claims.Items {
		if isLaunched(claim) {
			owners[claim.Status.ProviderID] = &claims.Items[i]
		} else {
			launching.Insert(string(claim.UID))
		}
	}

	// A gap hides machines. It casts no doubt on those that were seen.
	errs := []error{survey.Gaps}
	for id, found := range survey.Machines {
		switch owner := owners[id]; {
		case owner != nil && found.Machine.State == pb.Machine_STATE_FAILED:
			errs = append(errs, o.deleteClaim(ctx, owner))
		case owner != nil:
			// In use.
		case launching.Has(found.Machine.ClaimUid):
			// The next Create for its claim will return it.
		case found.Machine.ClaimUid == "":
			errs = append(errs, fmt.Errorf("sparing the machine %s, which names no claim", id))
		default:
			// Its claim is gone, or has another machine.
			errs = append(errs, o.deleteMachine(ctx, found))
		}
	}
	return errors.Join(errs...)
}

// ANCHOR_END: collect

func (o *Orphans) deleteMachine(ctx context.Context, found provider.Sighting) error {
	machine := found.Machine
	_, err := o.cloud.Remote.Delete(ctx, &pb.DeleteRequest{Class: found.Through, ProviderId: machine.ProviderId, ClaimUid: machine.ClaimUid})
	if remote.Is(err, pb.Error_KIND_NOT_FOUND) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("deleting the orphan %s, %w", machine.ProviderId, err)
	}
	if machine.State != pb.Machine_STATE_DELETING {
		log.FromContext(ctx).Info("deleting orphaned machine", "provider-id", machine.ProviderId, "claim-uid", machine.ClaimUid)
	}
	return nil
}

// deleteClaim saves the pods the 15 minutes that Karpenter would wait for a Node.
func (o *Orphans) deleteClaim(ctx context.Context, claim *karpv1.NodeClaim) error {
	if !claim.DeletionTimestamp.IsZero() {
		return nil
	}
	if err := o.cloud.Kube.Delete(ctx, claim, client.Preconditions{UID: &claim.UID}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting the NodeClaim %s, whose machine failed, %w", claim.Name, err)
	}
	log.FromContext(ctx).Info("deleting nodeclaim whose machine failed", "NodeClaim", claim.Name, "provider-id", claim.Status.ProviderID)
	o.cloud.Recorder.Publish(events.Event{
		InvolvedObject: claim,
		Type:           corev1.EventTypeWarning,
		Reason:         "MachineFailed",
		Message:        fmt.Sprintf("The machine %s never ran and never will", claim.Status.ProviderID),
	})
	return nil
}
