package tests

import (
	"context"
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/disruption"

	"scalewright.dev/karpenter-bridge/internal/pb"
)

// drift gives the verdict of Karpenter's own controller on a claim that is over an hour old.
func (w *world) drift(claim *karpv1.NodeClaim, poolRequirements ...karpv1.NodeSelectorRequirementWithMinValues) string {
	pool := &karpv1.NodePool{}
	pool.Name = "pool"
	pool.Spec.Template.Spec.NodeClassRef, pool.Spec.Template.Spec.Requirements = claim.Spec.NodeClassRef, poolRequirements
	w.ok(w.kube.Create(ctx, pool))
	defer func() { w.ok(w.kube.Delete(ctx, pool)) }()

	claim = claim.DeepCopy()
	claim.Labels[karpv1.NodePoolLabelKey] = pool.Name
	claim.CreationTimestamp.Time = w.clock.Now().Add(-2 * time.Hour)
	claim.StatusConditions().SetTrue(karpv1.ConditionTypeLaunched)
	must(disruption.NewController(w.clock, w.kube, w.cloud).Reconcile(ctx, claim))
	if drifted := claim.StatusConditions().Get(karpv1.ConditionTypeDrifted); drifted != nil {
		return drifted.Reason
	}
	return ""
}

func (w *world) sellOnly(types ...*pb.InstanceType) {
	alter(w.stub, "GetCatalog", func(reply *pb.GetCatalogResponse) {
		reply.Revision, reply.Unchanged, reply.InstanceTypes = "shorter", false, types
	})
}

func (w *world) typeNames(className string) (names []string) {
	for _, known := range must(w.instanceTypes(className)) {
		names = append(names, known.Name)
	}
	return names
}

func TestADelistedTypeIsKnownForAsLongAsItHasAClaim(t *testing.T) {
	w := newWorld(t)
	w.addClass("unused", nil)
	claims := []*karpv1.NodeClaim{w.launch("a", "plain"), w.launch("b", "plain")}
	w.sellOnly(instanceType("large"))
	w.restart()

	w.equal(w.drift(claims[0]), "")
	w.equal([][]string{w.typeNames("plain"), w.typeNames("unused")}, [][]string{{"large", "small"}, {"large"}})
	kept := must(w.instanceTypes("plain"))[1]
	allocatable := kept.Allocatable()
	w.equal([]string{kept.Capacity.Cpu().String(), allocatable.Cpu().String()}, []string{"2", "1900m"})
	w.equal([]any{len(kept.Offerings), kept.Offerings[0].Available, kept.Offerings[0].Price}, []any{1, false, 0.0})

	for _, claim := range claims {
		w.ok(w.kube.Delete(ctx, claim))
	}
	w.clock.Step(time.Minute)
	w.equal(w.typeNames("plain"), []string{"large"})
	w.equal(w.drift(claims[0]), "InstanceTypeNotFound")
}

func TestAMissingZoneIsKnownToItsClaimsAndOfferedToNoPod(t *testing.T) {
	w := newWorld(t)
	claim := w.launch("a", "plain")
	elsewhere := instanceType("small")
	elsewhere.Offerings = []*pb.Offering{{Zone: "zone-b", CapacityType: "on-demand", Price: 0.03, Available: true}}
	w.sellOnly(elsewhere)

	w.equal(w.drift(claim), "")
	small := must(w.instanceTypes("plain"))[0]
	w.equal([]any{len(small.Offerings), len(small.Offerings.Available()), small.Offerings.Available()[0].Zone()}, []any{2, 1, "zone-b"})
	w.equal(w.typesWith(corev1.LabelTopologyZone, "In", "zone-a"), []string(nil))

	// The pool's requirements are still the way to leave a zone.
	w.equal(w.drift(claim, requirement(corev1.LabelTopologyZone, "zone-b")), "RequirementsDrifted")
}

func TestAListedOfferingKeepsItsPriceAndAnUnlaunchedClaimAddsNothing(t *testing.T) {
	w := newWorld(t)
	w.launch("a", "plain")
	wish := w.addClaim("b", "plain")
	wish.Labels = map[string]string{corev1.LabelInstanceTypeStable: "huge", corev1.LabelTopologyZone: "zone-a", karpv1.CapacityTypeLabelKey: "spot"}
	w.ok(w.kube.Update(ctx, wish))
	stripped := w.launch("c", "plain")
	stripped.Labels = nil
	w.ok(w.kube.Update(ctx, stripped))

	w.equal(w.typeNames("plain"), []string{"small", "gpu"})
	offerings := must(w.instanceTypes("plain"))[0].Offerings
	w.equal([]any{len(offerings), offerings[0].Price, offerings[0].Available}, []any{2, 0.03, true})
}

func TestClaimsAreReadOnceAMinuteAndNeverGuessed(t *testing.T) {
	w := newWorld(t)
	reads, failure := 0, error(nil)
	w.cloud.Kube = interceptor.NewClient(w.kube, interceptor.Funcs{
		List: func(context.Context, client.WithWatch, client.ObjectList, ...client.ListOption) error {
			reads++
			return failure
		},
	})
	for range 10 {
		must(w.instanceTypes("plain"))
	}
	w.equal(reads, 1)

	failure = errors.New("the cache is not ready")
	w.clock.Step(time.Minute)
	w.retried(errorOf(w.instanceTypes("plain")), "the cache is not ready")
}
