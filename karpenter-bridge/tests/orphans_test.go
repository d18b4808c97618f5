package tests

import (
	"context"
	"errors"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// loseReply leaves a claim that is still launching, and its machine.
func (w *world) loseReply(name, className string) *karpv1.NodeClaim {
	w.stub.inject(func(_ context.Context, _ any, answer func() any) (any, error) {
		answer()
		return nil, errors.New("lost")
	}, "Create")
	claim := w.addClaim(name, className)
	w.retried(errorOf(w.cloud.Create(ctx, claim)), "lost")
	w.stub.inject(nil, "Create")
	return claim
}

func Test_KARP_BRIDGE_3_AMachineIsSparedWhileItsClaimLaunches(t *testing.T) {
	w := newWorld(t)
	w.addTenant("blue", "blue-token")
	w.launch("kept", "blue")
	claim := w.loseReply("a", "blue")
	w.ok(w.collect())
	w.equal(w.stub.ids(), []string{"stub://a", "stub://kept"})

	w.ok(w.kube.Delete(ctx, claim))
	w.ok(w.collect())
	w.equal(w.stub.ids(), []string{"stub://kept"})
}

func Test_KARP_BRIDGE_3_ADuplicateGoesAndTheRecordedMachineStays(t *testing.T) {
	w := newWorld(t)
	w.launch("a", "plain")
	w.stub.plant(machine("stub://twin", "own", "plain", "uid-a"))
	w.ok(w.collect())
	w.equal(w.stub.ids(), []string{"stub://a"})
}

func Test_KARP_BRIDGE_3_OnlyThisClustersMachinesAreDeleted(t *testing.T) {
	w := newWorld(t)
	foreign := machine("stub://foreign", "own", "plain", "uid-gone")
	foreign.ClusterUid = "a-cluster-of-the-same-name"
	w.stub.plant(foreign)
	w.stub.plant(machine("stub://unmarked", "own", "plain", ""))
	w.stub.plant(machine("stub://orphan", "own", "a-class-that-is-gone", "uid-gone"))
	w.retried(w.collect(), "sparing the machine stub://unmarked")
	w.equal(w.stub.ids(), []string{"stub://foreign", "stub://unmarked"})
}

func Test_KARP_BRIDGE_3_AClaimMadeDuringTheListOrMissingFromTheCacheIsSeen(t *testing.T) {
	w := newWorld(t)
	w.cloud.Kube = interceptor.NewClient(w.kube, interceptor.Funcs{
		List: func(ctx context.Context, kube client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			if _, ok := list.(*karpv1.NodeClaimList); ok {
				return nil
			}
			return kube.List(ctx, list, opts...)
		},
	})
	w.stub.inject(func(_ context.Context, _ any, answer func() any) (any, error) {
		w.launch("a", "plain")
		return answer(), nil
	}, "List")
	w.ok(w.collect())
	w.equal(w.stub.ids(), []string{"stub://a"})
}

func Test_KARP_BRIDGE_3_NothingIsDeletedWhenClaimsCannotBeRead(t *testing.T) {
	w := newWorld(t)
	w.launch("a", "plain")
	w.cloud.Uncached = interceptor.NewClient(w.kube, interceptor.Funcs{
		List: func(context.Context, client.WithWatch, client.ObjectList, ...client.ListOption) error {
			return errors.New("the API server is down")
		},
	})
	w.retried(w.collect(), "the API server is down")
	w.equal(w.stub.ids(), []string{"stub://a"})
}

func Test_KARP_BRIDGE_3_ABrokenClassStopsNoOtherCollection(t *testing.T) {
	w := newWorld(t)
	w.addTenant("blue", "blue-token")
	w.launch("a", "blue")
	w.setToken("blue", "")
	w.stub.plant(machine("stub://orphan", "own", "plain", "uid-gone"))
	w.retried(w.collect(), "NodeClass blue")
	w.equal(w.stub.ids(), []string{"stub://a"})
}

func Test_KARP_BRIDGE_3_AClaimWithNoProviderIDIsNotFoundAndItsMachineIsCollected(t *testing.T) {
	w := newWorld(t)
	claim := w.loseReply("a", "plain")
	w.gone(w.cloud.Delete(ctx, claim))
	w.gone(w.cloud.Delete(ctx, w.addClaim("b", "missing")))
	w.equal(len(w.stub.received("Delete")), 0)

	w.ok(w.kube.Delete(ctx, claim))
	w.ok(w.collect())
	w.equal(len(w.stub.ids()), 0)
}
