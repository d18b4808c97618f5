package main

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
)

func TestDeleteRemovesOneMachineAndThenSaysNotFound(t *testing.T) {
	inWorld(t, func(w *world) {
		doomed, kept := w.launched(newClaim("a")), w.launched(newClaim("b"))
		w.must(w.Delete(w.Context(), doomed))
		_, err := w.Get(w.Context(), doomed.Status.ProviderID)
		for _, err := range []error{err, w.Delete(w.Context(), doomed)} {
			w.expect(cloudprovider.IsNodeClaimNotFoundError(err), "got %v", err)
		}
		listed, err := w.List(w.Context())
		w.expect(len(listed) == 1 && listed[0].Status.ProviderID == kept.Status.ProviderID, "got %v, %v", listed, err)
	})
}

func TestDeleteRefusesAnotherClaimsMachine(t *testing.T) {
	inWorld(t, func(w *world) {
		other := newClaim("other")
		other.Status = w.launched(newClaim("a")).Status
		w.expect(w.Delete(w.Context(), other) != nil, "the delete was accepted")
		w.expectMachines(1)
	})
}

func TestDoubtIsNeverNotFound(t *testing.T) {
	for name, fault := range map[string]func(*world){
		"outage":                  func(w *world) { w.isDown = true },
		"no Secret":               func(w *world) { w.must(w.kube.Delete(w.Context(), secretFor("main", ""))) },
		"another project's token": func(w *world) { w.must(w.kube.Update(w.Context(), secretFor("main", "token-for-blog"))) },
	} {
		inWorld(t, func(w *world) {
			w.addClass("second", "blog")
			claim := w.launched(newClaim("a"))
			fault(w)
			_, getErr := w.Get(w.Context(), claim.Status.ProviderID)
			_, listErr := w.List(w.Context())
			for _, err := range []error{getErr, listErr, w.Delete(w.Context(), claim)} {
				w.expect(err != nil && !cloudprovider.IsNodeClaimNotFoundError(err), "%s: got %v", name, err)
			}
		})
	}
}

func TestOnlyAChangeOfSettingsIsDrift(t *testing.T) {
	inWorld(t, func(w *world) {
		claim := w.launched(newClaim("a"))
		// If this value changes, an upgrade of the provider replaces every node.
		w.expect(claim.Annotations[HashAnnotation] == "424f930ddd5b5710", "the hash is %v", claim.Annotations)
		w.must(w.kube.Update(w.Context(), secretFor("main", "rotated")))
		reason, err := w.IsDrifted(w.Context(), claim)
		w.expect(reason == "" && err == nil, "got %q, %v", reason, err)
		w.setImage("linux-2")
		reason, err = w.IsDrifted(w.Context(), claim)
		w.expect(reason == "NodeClassDrifted", "got %q, %v", reason, err)
	})
}

func TestOnlyOldOrphansWithoutPodsAreCollected(t *testing.T) {
	inWorld(t, func(w *world) {
		join := func(claim *karpv1.NodeClaim, taints ...corev1.Taint) {
			spec := corev1.NodeSpec{ProviderID: claim.Status.ProviderID, Taints: taints}
			w.must(w.kube.Create(w.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: claim.Name}, Spec: spec}))
		}
		launch := func(name string) *karpv1.NodeClaim { return w.launched(newClaim(name)) }
		w.must(w.kube.Create(w.Context(), launch("owned")))
		launch("launching")
		w.must(w.kube.Create(w.Context(), newClaim("launching")))
		join(launch("working"))
		w.cluster = "another-cluster"
		launch("foreign")
		w.cluster = "this-cluster"

		launch("orphan")
		join(launch("unregistered"), karpv1.UnregisteredNoExecuteTaint)
		launch("duplicate")
		duplicate := newClaim("duplicate")
		duplicate.Status.ProviderID = "the other machine"
		w.must(w.kube.Create(w.Context(), duplicate))
		time.Sleep(orphanGrace)
		launch("young")

		err := w.eachClass(w.Context(), Orphans{w.Provider}.collect)
		w.expect(err != nil, "the orphan with a working Node was not reported")
		w.expectMachines(5)
		for _, machine := range w.memory.projects["shop"] {
			name := machine.Name
			w.expect(name != "orphan" && name != "unregistered" && name != "duplicate", "%s was spared", name)
		}
	})
}
