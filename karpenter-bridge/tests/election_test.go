package tests

import (
	"context"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"scalewright.dev/karpenter-bridge/internal/election"
	"scalewright.dev/karpenter-bridge/internal/provider"
)

const karpentersLease = "karpenter-leader-election"

// candidate returns a lock that has read the Leases.
func (w *world) candidate(namespace, providerName string) *election.Lock {
	dependencies := w.cloud.Dependencies
	dependencies.Identity.Name = providerName
	lock := election.NewLock(w.kube, client.ObjectKey{Namespace: namespace, Name: karpentersLease})
	lock.Candidate = provider.New(dependencies)
	w.holder(lock)
	return lock
}

func (w *world) holder(lock *election.Lock) string {
	record, _, err := lock.Get(ctx)
	w.ok(err)
	return record.HolderIdentity
}

func (w *world) take(lock *election.Lock) error {
	return lock.Update(ctx, resourcelock.LeaderElectionRecord{
		HolderIdentity: lock.Identity(), LeaseDurationSeconds: 15, RenewTime: metav1.NewTime(w.clock.Now()),
	})
}

func TestOfTwoBridgesInTwoNamespacesOneWins(t *testing.T) {
	w := newWorld(t)
	first, second := w.candidate("one", "stub"), w.candidate("two", "stub")
	w.ok(w.take(first))
	w.retried(w.take(second), "already exists")
	w.equal(w.holder(second), first.Identity())

	w.ok(w.take(first))
	w.retried(w.take(second), "modified")
}

func TestABridgeOfTheFirstReleaseAndANewOneShutEachOtherOut(t *testing.T) {
	w := newWorld(t)
	old := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: "one", Name: karpentersLease}}
	old.Spec.HolderIdentity = new("old")
	w.ok(w.kube.Create(ctx, old))
	lock := w.candidate("one", "stub")
	w.equal(w.holder(lock), "old")

	_, before, _ := lock.Get(ctx)
	old.Spec.RenewTime = new(metav1.NewMicroTime(w.clock.Now()))
	w.ok(w.kube.Update(ctx, old))
	w.retried(w.take(lock), "modified")
	_, after, _ := lock.Get(ctx)
	w.equal([]any{w.holder(lock), string(before) == string(after)}, []any{"old", false})

	w.ok(w.take(lock))
	w.ok(w.kube.Get(ctx, client.ObjectKeyFromObject(old), old))
	w.equal(*old.Spec.HolderIdentity, lock.Identity())
}

func TestAnotherProviderLeadsOnlyIfItKnowsTheClaims(t *testing.T) {
	w := newWorld(t)
	w.ok(w.take(w.candidate("one", "tried-first")))
	w.ok(w.take(w.candidate("one", "stub")))
	w.launch("a", "plain")
	w.ok(w.take(w.candidate("one", "renamed")))

	w.stub.destroy("stub://a")
	w.retried(w.take(w.candidate("two", "another-cloud")), "annotate lease scalewright-karpenter-bridge scalewright.dev/provider-")
	w.ok(w.take(w.candidate("one", "renamed")))
}

func TestABridgeWithoutAnElectionDoesNotStartBesideALeader(t *testing.T) {
	w := newWorld(t)
	w.ok(election.RequireNoLeader(ctx, w.kube, w.clock.Now()))
	w.ok(w.take(w.candidate("one", "stub")))
	w.retried(election.RequireNoLeader(ctx, w.kube, w.clock.Now()), "another bridge")
	w.ok(election.RequireNoLeader(ctx, w.kube, w.clock.Now().Add(time.Minute)))
}

func TestAMissingPermissionOnTheLeaseIsNamed(t *testing.T) {
	w := newWorld(t)
	forbidden := "update in kube-system"
	reviewer := interceptor.NewClient(w.kube, interceptor.Funcs{
		Create: func(_ context.Context, _ client.WithWatch, object client.Object, _ ...client.CreateOption) error {
			review := object.(*authorizationv1.SelfSubjectAccessReview)
			wanted := review.Spec.ResourceAttributes
			review.Status.Allowed = wanted.Verb+" in "+wanted.Namespace != forbidden
			return nil
		},
	})
	lock := election.NewLock(reviewer, client.ObjectKey{Namespace: "one", Name: karpentersLease})
	w.retried(lock.CheckPermissions(ctx), "update the Lease scalewright-karpenter-bridge in the namespace kube-system")
	forbidden = ""
	w.ok(lock.CheckPermissions(ctx))
}
