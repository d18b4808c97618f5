package main

import (
	"errors"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/node/health"
	"sigs.k8s.io/karpenter/pkg/operator/options"
)

func (w *world) expectNotReady(class, cause string) {
	w.Helper()
	w.reconcile(class)
	ready := w.stored(class).StatusConditions().Root()
	w.expect(ready.IsFalse() && strings.Contains(ready.Message, cause), "want %q, got %v", cause, ready)
}

func TestTheConditionNamesTheCause(t *testing.T) {
	inWorld(t, func(w *world) {
		w.setImage("typo")
		w.expectNotReady("main", `no image "typo"`)
		for _, key := range []string{"token", "userData"} {
			secret := secretFor("main", "token-for-shop")
			delete(secret.Data, key)
			w.must(w.kube.Update(w.Context(), secret))
			w.expectNotReady("main", `no key "`+key)
		}
		w.must(w.kube.Delete(w.Context(), secretFor("main", "")))
		w.expectNotReady("main", `secrets "main" not found`)
	})
}

func TestAnOutageLeavesTheClassReady(t *testing.T) {
	inWorld(t, func(w *world) {
		w.isDown = true
		_, err := Readiness{w.Provider}.Reconcile(w.Context(), w.stored("main"))
		w.expect(errors.Is(err, errOutage) && w.stored("main").StatusConditions().Root().IsTrue(), "got %v", err)
	})
}

func TestAClassThatWasNeverReadyHoldsNothingUp(t *testing.T) {
	inWorld(t, func(w *world) {
		w.must(w.kube.Create(w.Context(), &NodeClass{ObjectMeta: metav1.ObjectMeta{Name: "typo"}}))
		w.expectNotReady("typo", "not found")
		_, err := w.List(w.Context())
		w.expect(err == nil && len(w.stored("typo").Finalizers) == 0, "got %v", err)
	})
}

func TestAClassOutlivesItsClaimsAndMachines(t *testing.T) {
	inWorld(t, func(w *world) {
		claim := w.launched(newClaim("a"))
		w.must(w.kube.Create(w.Context(), claim))
		w.must(w.kube.Delete(w.Context(), w.stored("main")))
		w.expectNotReady("main", "it has NodeClaims")
		w.must(w.kube.Delete(w.Context(), claim))
		w.expectNotReady("main", "may not be listed yet")
		time.Sleep(callTimeout + listLag)
		w.expectNotReady("main", "it has machines")
		w.must(w.Delete(w.Context(), claim))
		w.reconcile("main")
		_, err := w.class(w.Context(), refTo("main"))
		w.expect(errors.Is(err, ErrRefused), "the class is still there: %v", err)
	})
}

func TestTheCoreAcceptsTheRepairPolicies(t *testing.T) {
	ctx := options.ToContext(t.Context(), &options.Options{FeatureGates: options.FeatureGates{NodeRepair: true}})
	if matcher, err := health.NewRepairPolicyMatcher(ctx, &Provider{}); matcher == nil {
		t.Fatal(err)
	}
}
