package main

import (
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
)

var cheapest = Offering{"small", "zone-a", "spot"}

func TestCreateChoosesTheCheapestOfferingThatSuits(t *testing.T) {
	requesting := func(name corev1.ResourceName, amount string) *karpv1.NodeClaim {
		claim := newClaim(string(name) + amount)
		claim.Spec.Resources.Requests = corev1.ResourceList{name: resource.MustParse(amount)}
		return claim
	}
	inWorld(t, func(w *world) {
		for claim, want := range map[*karpv1.NodeClaim]Offering{
			newClaim("anything"): cheapest,
			newClaim("zone", corev1.LabelTopologyZone, "zone-b"): {"small", "zone-b", "on-demand"},
			newClaim("family", LabelFamily, "gpu"):               {"accelerated", "zone-a", "spot"},
			requesting("cpu", "1900m"):                           cheapest,
			requesting("cpu", "1901m"):                           {"large", "zone-a", "spot"},
			requesting("example.com/fpga", "2"):                  {"accelerated", "zone-a", "spot"},
		} {
			got := offeringOf(w.launched(claim))
			w.expect(got == want, "%s got %v, not %v", claim.Name, got, want)
		}
	})
}

func TestCreateReportsEveryLabelAndTheResources(t *testing.T) {
	inWorld(t, func(w *world) {
		claim := w.launched(newClaim("a"))
		for _, key := range []string{corev1.LabelArchStable, corev1.LabelOSStable, corev1.LabelTopologyRegion, LabelFamily} {
			w.expect(claim.Labels[key] != "", "no label %s", key)
		}
		capacity, allocatable := claim.Status.Capacity.Cpu().String(), claim.Status.Allocatable.Cpu().String()
		w.expect(capacity == "2" && allocatable == "1900m", "cpu is %s and %s", capacity, allocatable)
	})
}

func TestAClaimThatNothingSuitsIsInsufficientCapacity(t *testing.T) {
	inWorld(t, func(w *world) {
		for _, key := range []string{corev1.LabelTopologyZone, corev1.LabelWindowsBuild} {
			_, err := w.Create(w.Context(), newClaim("a", key, "other"))
			w.expect(cloudprovider.IsInsufficientCapacityError(err), "%s: %v", key, err)
		}
		w.expectMachines(0)
	})
}

func TestCreateFindsItsMachineAfterARestart(t *testing.T) {
	inWorld(t, func(w *world) {
		first := w.launched(newClaim("a")).Status.ProviderID
		w.restart(w.kube)
		w.expect(w.launched(newClaim("a")).Status.ProviderID == first, "the claim got another machine")
		w.expectMachines(1)
	})
}

func TestALostReplyCreatesOneMachine(t *testing.T) {
	inWorld(t, func(w *world) {
		w.losesReply, w.lag = true, 20*time.Second
		for range 3 {
			_, err := w.Create(w.Context(), newClaim("a"))
			w.expect(errors.Is(err, errOutage), "got %v", err)
			time.Sleep(7 * time.Second)
		}
		w.launched(newClaim("a"))
		w.expectMachines(1)
	})
}

func TestALostRequestIsSentAgainOnceTheListHasCaughtUp(t *testing.T) {
	inWorld(t, func(w *world) {
		w.refusals = map[Offering]error{cheapest: errOutage}
		_, err := w.Create(w.Context(), newClaim("a"))
		w.expect(errors.Is(err, errOutage) && w.creates == 1, "got %v after %d creates", err, w.creates)
		w.refusals = nil
		time.Sleep(listLag + time.Second)
		w.launched(newClaim("a"))
		w.expectMachines(1)
	})
}

func TestASoldOutOfferingIsSkippedForAWhileAndStaysListed(t *testing.T) {
	inWorld(t, func(w *world) {
		w.refusals = map[Offering]error{cheapest: ErrSoldOut}
		got := offeringOf(w.launched(newClaim("a")))
		w.expect(got == Offering{"small", "zone-a", "on-demand"}, "got %v", got)
		available, listed := w.available()
		w.expect(available == 8 && listed == 9, "%d of %d are available", available, listed)
		time.Sleep(soldOutLifetime + time.Second)
		available, _ = w.available()
		w.expect(available == 9, "%d are available", available)
	})
}

func TestAQuotaDoesNotLeadToAMoreExpensiveType(t *testing.T) {
	inWorld(t, func(w *world) {
		w.refusals = map[Offering]error{cheapest: ErrQuota}
		_, err := w.Create(w.Context(), newClaim("a"))
		available, _ := w.available()
		w.expect(cloudprovider.IsInsufficientCapacityError(err) && available == 0, "got %v, with %d available", err, available)
		w.expectMachines(0)
	})
}

func TestABadOrMissingClassIsNotReady(t *testing.T) {
	inWorld(t, func(w *world) {
		w.setImage("typo")
		for _, class := range []string{"main", "missing"} {
			claim := newClaim("a")
			claim.Spec.NodeClassRef = refTo(class)
			_, err := w.Create(w.Context(), claim)
			w.expect(cloudprovider.IsNodeClassNotReadyError(err), "%s: %v", class, err)
		}
		w.expectMachines(0)
	})
}
