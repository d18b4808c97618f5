package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/events"

	"scalewright.dev/karpenter-bridge/internal/api"
	"scalewright.dev/karpenter-bridge/internal/pb"
	"scalewright.dev/karpenter-bridge/internal/provider"
	"scalewright.dev/karpenter-bridge/internal/remote"
)

const (
	bootInterval = 5 * time.Second
	// A Get costs a request to the cloud, so a list that keeps lacking a machine gets few of them.
	getInterval = 30 * time.Second
)

// Boots deletes the claim of a machine that fails or vanishes before it joins. Karpenter would
// leave the pods waiting for it for 15 minutes. A request names a class, which is what is listed.
type Boots struct {
	cloud *provider.CloudProvider
	// asked has the UIDs of the claims whose machines had a Get in the last getInterval.
	asked *cache.Expiring
}

func NewBoots(cloud *provider.CloudProvider) *Boots {
	return &Boots{cloud, cache.NewExpiringWithClock(cloud.Clock)}
}

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

func (c *Boots) Register(_ context.Context, mgr manager.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).
		Named("bridge.boots").
		Watches(&karpv1.NodeClaim{}, handler.Funcs{
			CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) { enqueueClass(e.Object, q) },
			UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) { enqueueClass(e.ObjectNew, q) },
		}).
		WithOptions(controller.Options{MaxConcurrentReconciles: classesAtOnce}).
		Complete(c)
}

// enqueueClass delays the request, so that a hundred launches at once share one list.
func enqueueClass(object client.Object, q queue) {
	claim, ok := object.(*karpv1.NodeClaim)
	if !ok || !isBooting(claim) {
		return
	}
	if name := api.ClassName(claim.Spec.NodeClassRef); name != "" {
		q.AddAfter(reconcile.Request{NamespacedName: client.ObjectKey{Name: name}}, bootInterval)
	}
}

// isBooting goes by the Node's name, which Karpenter records when it registers the claim.
func isBooting(claim *karpv1.NodeClaim) bool {
	return claim.Status.ProviderID != "" && claim.Status.NodeName == "" && claim.DeletionTimestamp.IsZero()
}

func (c *Boots) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	claims, err := c.cloud.LaunchedClaims(ctx, request.Name)
	if err != nil {
		return reconcile.Result{}, err
	}
	claims = slices.DeleteFunc(claims, func(claim karpv1.NodeClaim) bool { return !isBooting(&claim) })
	if len(claims) == 0 {
		return reconcile.Result{}, nil
	}
	// A returned error would be retried within milliseconds at first, and in the end after minutes.
	if err := c.checkAll(ctx, request.Name, claims); err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "failed checking booting machines")
	}
	return reconcile.Result{RequeueAfter: bootInterval}, nil
}

func (c *Boots) checkAll(ctx context.Context, className string, claims []karpv1.NodeClaim) error {
	var class api.NodeClass
	if err := c.cloud.Kube.Get(ctx, client.ObjectKey{Name: className}, &class); err != nil {
		return fmt.Errorf("reading the NodeClass %s, %w", className, err)
	}
	listing, err := c.cloud.ListClass(ctx, &class)
	if err != nil {
		return fmt.Errorf("listing the machines of the NodeClass %s, %w", className, err)
	}
	var errs []error
	for i := range claims {
		errs = append(errs, c.check(ctx, claims[i].DeepCopy(), listing))
	}
	return errors.Join(errs...)
}

func (c *Boots) check(ctx context.Context, claim *karpv1.NodeClaim, listing provider.Listing) error {
	id := claim.Status.ProviderID
	machine, isListed := listing.Machines[id]
	if !isListed && listing.Gap == nil && c.mayAsk(claim) {
		// The list may be older than the launch, or of another account. Only Get is proof.
		var err error
		machine, err = c.cloud.MachineOf(ctx, claim)
		if cloudprovider.IsNodeClaimNotFoundError(err) {
			return c.abandon(ctx, claim, "MachineVanished", fmt.Sprintf("The machine %s disappeared before it joined", id))
		}
		if err != nil {
			return err
		}
	}
	if machine.GetState() != pb.Machine_STATE_FAILED {
		return nil
	}
	cause := remote.ProviderError(machine.Failure, listing.Class)
	return c.abandon(ctx, claim, "MachineFailed", fmt.Sprintf("The machine %s failed to launch: %s", id, cause))
}

func (c *Boots) mayAsk(claim *karpv1.NodeClaim) bool {
	if _, isTooSoon := c.asked.Get(claim.UID); isTooSoon {
		return false
	}
	c.asked.Set(claim.UID, nil, getInterval)
	return true
}

func (c *Boots) abandon(ctx context.Context, claim *karpv1.NodeClaim, reason, message string) error {
	// Karpenter plans again as soon as the claim is deleted, and the offering may have sold out.
	c.cloud.ForgetCatalog(api.ClassName(claim.Spec.NodeClassRef))
	if err := c.cloud.Kube.Delete(ctx, claim, client.Preconditions{UID: &claim.UID}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting the NodeClaim %s (%s), %w", claim.Name, message, err)
	}
	log.FromContext(ctx).Info("deleting nodeclaim whose machine will never join", "NodeClaim", claim.Name, "provider-id", claim.Status.ProviderID, "cause", message)
	c.cloud.Recorder.Publish(events.Event{
		InvolvedObject: claim,
		Type:           corev1.EventTypeWarning,
		Reason:         reason,
		Message:        message,
		DedupeValues:   []string{string(claim.UID)},
	})
	return nil
}
