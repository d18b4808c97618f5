package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/status"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// recheck is also how long a change to a Secret takes to show in a class's condition.
var recheck = reconcile.Result{RequeueAfter: 30 * time.Second}

// Readiness keeps each NodeClass's Ready condition and its finalizer.
type Readiness struct{ *Provider }

func (r Readiness) Register(_ context.Context, manager ctrl.Manager) error {
	// Status changes are ignored. Otherwise an error that quotes a request ID would wake it for ever.
	return ctrl.NewControllerManagedBy(manager).Named("nodeclass.readiness").
		For(&NodeClass{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Complete(reconcile.AsReconciler(r.kube, r))
}

// ANCHOR: reconcile
func (r Readiness) Reconcile(ctx context.Context, class *NodeClass) (reconcile.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if !class.DeletionTimestamp.IsZero() {
		return r.finalize(ctx, class)
	}
	err := r.validate(ctx, class)
	if err != nil && !errors.Is(err, ErrRefused) {
		// An outage says nothing about the class, so the condition stays as it is.
		return reconcile.Result{}, err
	}
	// The finalizer comes first, because machines can follow as soon as the class is ready.
	if err == nil && controllerutil.AddFinalizer(class, Finalizer) {
		if err := r.kube.Update(ctx, class); err != nil {
			return reconcile.Result{}, err
		}
	}
	return r.report(ctx, class, err)
}

// ANCHOR_END: reconcile

func (r Readiness) validate(ctx context.Context, class *NodeClass) error {
	cloud, err := r.open(ctx, class)
	if err != nil {
		return err
	}
	if len(cloud.userData) == 0 {
		return fmt.Errorf("%w: its Secret has no key \"userData\"", ErrRefused)
	}
	return cloud.Validate(ctx, class.Spec.Settings)
}

// finalize keeps the class for as long as its credentials may be needed to delete a machine.
func (r Readiness) finalize(ctx context.Context, class *NodeClass) (reconcile.Result, error) {
	if !controllerutil.ContainsFinalizer(class, Finalizer) {
		return reconcile.Result{}, nil
	}
	if err := r.ensureUnused(ctx, class); err != nil {
		return r.report(ctx, class, fmt.Errorf("the NodeClass cannot be deleted yet: %w", err))
	}
	controllerutil.RemoveFinalizer(class, Finalizer)
	return reconcile.Result{}, r.kube.Update(ctx, class)
}

func (r Readiness) ensureUnused(ctx context.Context, class *NodeClass) error {
	var claims karpv1.NodeClaimList
	if err := r.uncached.List(ctx, &claims); err != nil {
		return err
	}
	if slices.ContainsFunc(claims.Items, func(claim karpv1.NodeClaim) bool {
		return claim.Spec.NodeClassRef.Group == Group && claim.Spec.NodeClassRef.Name == class.Name
	}) {
		return errors.New("it has NodeClaims")
	}
	if time.Since(class.DeletionTimestamp.Time) < callTimeout+listLag {
		return errors.New("a machine from its last launch may not be listed yet")
	}
	cloud, err := r.open(ctx, class)
	if err != nil {
		return err
	}
	machines, err := r.machines(ctx, cloud, class)
	if err == nil && len(machines) > 0 {
		return errors.New("it has machines")
	}
	return err
}

func (r Readiness) report(ctx context.Context, class *NodeClass, problem error) (reconcile.Result, error) {
	var isChanged bool
	if conditions := class.StatusConditions(); problem == nil {
		isChanged = conditions.SetTrue(status.ConditionReady)
	} else {
		isChanged = conditions.SetFalse(status.ConditionReady, "Unusable", problem.Error())
	}
	if isChanged {
		if err := r.kube.Status().Update(ctx, class); err != nil {
			return reconcile.Result{}, err
		}
	}
	return recheck, nil
}
