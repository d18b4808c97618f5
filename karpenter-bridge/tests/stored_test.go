package tests

import (
	"testing"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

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

// Karpenter replaces every node of a pool whose hash changes while the hash's version does not.
func TestAPoolHashesAsItDidInTheFirstRelease(t *testing.T) {
	w := &world{T: t}
	pool := objectsIn("testdata/nodepool-v1.yaml")[0].(*karpv1.NodePool)
	w.equal([]string{karpv1.NodePoolHashVersion, pool.Hash()}, []string{"v3", "3931321097517126845"})
}
