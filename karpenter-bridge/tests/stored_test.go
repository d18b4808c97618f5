package tests

import (
	"testing"

	"scalewright.dev/karpenter-bridge/internal/api"
)

func TestAClassOfTheFirstReleaseIsReadWhole(t *testing.T) {
	w := &world{T: t}
	class := objectsIn("testdata/nodeclass-v1.yaml")[0].(*api.NodeClass)
	w.equal(class.Finalizers, []string{api.Finalizer})
	w.equal(string(class.Spec.Parameters.Raw), `{"image":"ubuntu-24-04-x64"}`)
	w.equal(*class.Spec.SecretRef, api.SecretRef{Namespace: "team-shop", Name: "cloud"})
	w.equal([]any{class.Status.Account, class.Status.MayHaveMachines}, []any{"shop-account", true})
	w.equal(class.StatusConditions().Root().IsTrue(), true)
}

func TestALaunchIsRecordedUnderTheFirstReleasesAnnotations(t *testing.T) {
	w := newWorld(t)
	claim := w.launch("a", "plain")
	for _, key := range []string{"scalewright.dev/account", "scalewright.dev/fingerprint"} {
		if claim.Annotations[key] == "" {
			t.Errorf("%s is not among %v", key, claim.Annotations)
		}
	}
}
