// Package controllers keeps NodeClasses and watches machines boot. Karpenter's core leaves both jobs
// to every provider.
package controllers

import (
	"context"
	"fmt"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"scalewright.dev/karpenter-bridge/internal/api"
	"scalewright.dev/karpenter-bridge/internal/pb"
	"scalewright.dev/karpenter-bridge/internal/provider"
	"scalewright.dev/karpenter-bridge/internal/remote"
)

const (
	// Somebody is usually waiting on a class that is not ready, or that is being deleted.
	impatientInterval = 10 * time.Second
	conflictRetry     = 200 * time.Millisecond
	// One tenant's slow cloud must not hold up the others.
	classesAtOnce = 10
)

// NodeClass sets each class's Ready condition, and holds its finalizer.
type NodeClass struct {
	cloud    *provider.CloudProvider
	interval time.Duration
}

func NewNodeClass(cloud *provider.CloudProvider, interval time.Duration) *NodeClass {
	return &NodeClass{cloud, interval}
}

func (c *NodeClass) Register(_ context.Context, mgr manager.Manager) error {
	// `kubectl replace` drops the finalizer and leaves the generation, and no launch works without it.
	lacksFinalizer := predicate.NewPredicateFuncs(func(class client.Object) bool {
		return !controllerutil.ContainsFinalizer(class, api.Finalizer)
	})
	return ctrl.NewControllerManagedBy(mgr).
		Named("bridge.nodeclass").
		// A change of status alone is no reason to ask the cloud again. Deletion raises the generation.
		For(&api.NodeClass{}, builder.WithPredicates(predicate.Or(predicate.GenerationChangedPredicate{}, lacksFinalizer))).
		WatchesRawSource(source.Channel(c.cloud.Rejected, &handler.EnqueueRequestForObject{})).
		WithOptions(controller.Options{MaxConcurrentReconciles: classesAtOnce}).
		Complete(c)
}

func (c *NodeClass) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var class api.NodeClass
	// A stale status could say that the class has no machines.
	err := c.cloud.Uncached.Get(ctx, request.NamespacedName, &class)
	if err == nil && class.DeletionTimestamp.IsZero() {
		err = c.maintain(ctx, &class)
	} else if err == nil {
		err = c.finalize(ctx, &class)
	}
	switch {
	case apierrors.IsNotFound(err):
		c.cloud.ForgetCatalog(request.Name)
		return reconcile.Result{}, nil
	case apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: conflictRetry}, nil
	case err != nil:
		return reconcile.Result{}, err
	case class.StatusConditions().Root().IsTrue():
		return reconcile.Result{RequeueAfter: c.interval}, nil
	default:
		return reconcile.Result{RequeueAfter: min(c.interval, impatientInterval)}, nil
	}
}

func (c *NodeClass) maintain(ctx context.Context, class *api.NodeClass) error {
	if stored := class.DeepCopy(); controllerutil.AddFinalizer(class, api.Finalizer) {
		if err := c.cloud.Kube.Patch(ctx, class, ifUnchanged(stored)); err != nil {
			return fmt.Errorf("adding the finalizer, %w", err)
		}
	}
	stored := class.DeepCopy()
	c.validate(ctx, class)
	if err := c.trackUse(ctx, class); err != nil {
		return err
	}
	return c.saveStatus(ctx, stored, class)
}

// validate sets Ready, which Karpenter reads and never writes.
func (c *NodeClass) validate(ctx context.Context, class *api.NodeClass) {
	conditions := class.StatusConditions(status.WithClock(c.cloud.Clock))
	account, err := c.askProvider(ctx, class)
	if err == nil {
		class.Status.Account = account
		conditions.SetTrue(status.ConditionReady)
		return
	}
	failure := remote.AsError(err)
	if failure.Kind == pb.Error_KIND_CLASS_NOT_READY {
		conditions.SetFalse(status.ConditionReady, failure.Reason, explain(failure, class))
		return
	}
	// An outage says nothing about the class. One that was ready, and has not changed, stays so.
	log.FromContext(ctx).Error(err, "failed validating nodeclass")
	if ready := conditions.Root(); !ready.IsTrue() || ready.ObservedGeneration != class.Generation {
		conditions.SetUnknownWithReason(status.ConditionReady, failure.Reason, failure.Message)
	}
}

// explain says whose credentials were denied. The provider is never told a Secret's name.
func explain(failure *remote.Error, class *api.NodeClass) string {
	switch secret := class.Spec.SecretRef; {
	case failure.Reason != "Denied":
		return failure.Message
	case secret == nil:
		return failure.Message + " (using the provider's own credentials)"
	default:
		return fmt.Sprintf("%s (using the Secret %s/%s)", failure.Message, secret.Namespace, secret.Name)
	}
}

func (c *NodeClass) askProvider(ctx context.Context, class *api.NodeClass) (account string, err error) {
	resolved, err := c.cloud.Classes.Resolve(ctx, class)
	if err != nil {
		return "", err
	}
	reply, err := c.cloud.Remote.ValidateClass(ctx, &pb.ValidateClassRequest{Class: resolved})
	if err != nil {
		return "", err
	}
	return reply.Account, c.checkMove(ctx, class, reply.Account)
}

func (c *NodeClass) saveStatus(ctx context.Context, stored, class *api.NodeClass) error {
	if equality.Semantic.DeepEqual(stored.Status, class.Status) {
		return nil
	}
	if err := c.cloud.Kube.Status().Patch(ctx, class, ifUnchanged(stored)); err != nil {
		return fmt.Errorf("saving the status, %w", err)
	}
	return nil
}

// ifUnchanged guards a patch of a list, which replaces the whole of it.
func ifUnchanged(stored *api.NodeClass) client.Patch {
	return client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{})
}
