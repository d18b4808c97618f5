// Package orphans drains and deletes machines that have no claim. Karpenter only deletes claims
// that have no machine.
package orphans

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

	"scalewright.dev/karpenter-bridge/internal/provider"
)

// Timing says how patient the collector is.
type Timing struct {
	// Interval is the time between two passes.
	Interval time.Duration
	// Grace is how long this process watches an orphan before it acts. After a restore of etcd, the
	// bridge may start before the kubelets have registered again.
	Grace time.Duration
	// DrainAfter is how long an operator has to keep an orphan that has a Node.
	DrainAfter time.Duration
}

// Collector runs one pass at a time.
type Collector struct {
	cloud   *provider.CloudProvider
	timing  Timing
	watched map[string]*watch // by provider ID
}

func NewCollector(cloud *provider.CloudProvider, timing Timing) *Collector {
	return &Collector{cloud, timing, map[string]*watch{}}
}

// Register runs the collector on the leader alone. A failure brings no backoff, or one broken
// class would slow collection for all the others.
func (c *Collector) Register(_ context.Context, mgr manager.Manager) error {
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		logger := mgr.GetLogger().WithValues("controller", "bridge.orphans")
		wait.UntilWithContext(log.IntoContext(ctx, logger), func(ctx context.Context) {
			if err := c.Collect(ctx); err != nil && ctx.Err() == nil {
				logger.Error(err, "failed collecting orphans")
			}
		}, c.timing.Interval)
		return nil
	}))
}

// pass is what one call of Collect has read.
type pass struct {
	inventory *provider.Inventory
	// owners are the launched claims, by provider ID.
	owners  map[string]*karpv1.NodeClaim
	orphans map[string]provider.Sighting
	nodes   []corev1.Node
}

// Collect reads the cloud first, and then the claims, uncached. A claim is stored before its
// machine is launched, so in that order a machine with no claim has really lost it.
func (c *Collector) Collect(ctx context.Context) error {
	inventory, err := c.cloud.ListAll(ctx)
	if err != nil {
		return err
	}
	var claims karpv1.NodeClaimList
	if err := c.cloud.Uncached.List(ctx, &claims); err != nil {
		return fmt.Errorf("listing NodeClaims, %w", err)
	}
	owners, launching := map[string]*karpv1.NodeClaim{}, sets.New[string]()
	for i, claim := range claims.Items {
		if claim.Status.ProviderID != "" {
			owners[claim.Status.ProviderID] = &claims.Items[i]
		} else {
			launching.Insert(string(claim.UID))
		}
	}

	// A gap hides machines. It casts no doubt on those that were seen.
	errs := []error{inventory.Gaps}
	orphans := map[string]provider.Sighting{}
	for id, found := range inventory.Machines {
		switch {
		case owners[id] != nil:
			// In use.
		case launching.Has(found.Machine.ClaimUid):
			// The next Create for its claim will return it.
		case found.Machine.ClaimUid == "":
			errs = append(errs, fmt.Errorf("sparing the machine %s, which names no claim", id))
		default:
			// Its claim is gone, or has another machine.
			orphans[id] = found
		}
	}
	errs = append(errs, c.retireAll(ctx, &pass{inventory: inventory, owners: owners, orphans: orphans}))
	return errors.Join(errs...)
}

// warn repeats an Event seldom, but often enough that it outlives the hour for which Events are kept.
func (c *Collector) warn(about client.Object, reason, message string) {
	c.cloud.Recorder.Publish(events.Event{
		InvolvedObject: about,
		Type:           corev1.EventTypeWarning,
		Reason:         reason,
		Message:        message,
		DedupeValues:   []string{string(about.GetUID()), message},
		DedupeTimeout:  15 * time.Minute,
	})
}
