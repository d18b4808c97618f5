package tests

import (
	"testing"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"scalewright.dev/karpenter-bridge/internal/api"
	"scalewright.dev/karpenter-bridge/internal/pb"
)

func (w *world) gone(err error) {
	w.Helper()
	if !cloudprovider.IsNodeClaimNotFoundError(err) {
		w.Fatalf("got %v, want NodeClaimNotFoundError", err)
	}
}

func TestEachClassReachesItsOwnAccount(t *testing.T) {
	w := newWorld(t)
	w.addTenant("blue", "blue-token")
	w.addTenant("red", "red-token")
	w.addTenant("also-red", "red-token")
	claims := []*karpv1.NodeClaim{w.launch("a", "blue"), w.launch("b", "red"), w.launch("c", "plain")}
	w.equal(w.listed(), []string{"stub://a", "stub://b", "stub://c"})

	for _, claim := range claims {
		id := claim.Status.ProviderID
		w.equal(must(w.cloud.Get(ctx, id)).Status.ProviderID, id)
		w.ok(w.cloud.Delete(ctx, claim))
		w.gone(w.cloud.Delete(ctx, claim))
		w.gone(errorOf(w.cloud.Get(ctx, id)))
	}
	w.equal(w.listed(), []string(nil))
}

func TestAnotherAccountIsNeverNotFound(t *testing.T) {
	w := newWorld(t)
	w.addTenant("blue", "first")
	claim := w.launch("a", "blue")
	w.setToken("blue", "second")

	const wayOut = "kubectl annotate --overwrite nodeclaim a 'scalewright.dev/account=second'"
	w.retried(w.cloud.Delete(ctx, claim), wayOut)
	w.retried(errorOf(w.cloud.Get(ctx, "stub://a")), wayOut)
	w.retried(w.collect(), wayOut)
	w.equal(w.listed(), []string{"stub://a"})
	w.equal(w.events[0].Reason, "AccountChanged")
	w.equal(w.stub.ids(), []string{"stub://a"})

	claim.Annotations[api.AccountAnnotation] = "second"
	w.ok(w.kube.Update(ctx, claim))
	w.gone(w.cloud.Delete(ctx, claim))
	w.equal(w.listed(), []string(nil))
}

func TestAClaimThatRecordsNoAccountIsHeldToItsClasss(t *testing.T) {
	w := newWorld(t)
	w.addTenant("blue", "first")
	claim := w.addClaim("by-hand", "blue")
	claim.Status.ProviderID = "stub://nothing"
	w.ok(w.kube.Update(ctx, claim))
	w.reconcile("blue")

	w.setToken("blue", "second")
	w.reconcile("blue")
	w.equal(w.listed(), []string{"stub://nothing"})
	w.retried(w.cloud.Delete(ctx, claim), `last seen in the account "first"`)

	w.setToken("blue", "first")
	w.equal(w.listed(), []string(nil))
	w.gone(w.cloud.Delete(ctx, claim))
}

func TestSeeingAMachineRecordsItsAccountsNewName(t *testing.T) {
	for name, see := range map[string]func(*world, *karpv1.NodeClaim) error{
		"List":    func(w *world, _ *karpv1.NodeClaim) error { return errorOf(w.cloud.List(ctx)) },
		"Get":     func(w *world, _ *karpv1.NodeClaim) error { return errorOf(w.cloud.Get(ctx, "stub://a")) },
		"Delete":  func(w *world, claim *karpv1.NodeClaim) error { return w.cloud.Delete(ctx, claim) },
		"Collect": func(w *world, _ *karpv1.NodeClaim) error { return w.collect() },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.addTenant("blue", "first")
			claim := w.launch("a", "blue")
			w.setToken("blue", "rotated")
			w.stub.plant(machine("stub://a", "rotated", "blue", "uid-a"))

			w.ok(see(w, claim))
			claim = w.reread(claim)
			w.equal(claim.Annotations, map[string]string{api.AccountAnnotation: "rotated", api.FingerprintAnnotation: "first"})
			w.stub.destroy("stub://a")
			w.gone(w.cloud.Delete(ctx, claim))
		})
	}
}

func TestAListThatVouchesForAMachineElsewhereLeavesItsAccount(t *testing.T) {
	w := newWorld(t)
	w.addTenant("blue", "first")
	claim := w.launch("a", "blue")
	w.setToken("blue", "second")
	alter(w.stub, "List", func(reply *pb.ListResponse) {
		if reply.Account == "second" {
			reply.Machines = append(reply.Machines, machine("stub://a", "first", "blue", "uid-a"))
		}
	})

	w.equal(w.listed(), []string{"stub://a"})
	w.retried(w.cloud.Delete(ctx, w.reread(claim)), `last seen in the account "first"`)
}

func TestAClassThatCannotBeListedKeepsOnlyItsOwnClaims(t *testing.T) {
	w := newWorld(t)
	w.launch("a", "plain")
	w.addTenant("never-used", "")
	w.equal(w.listed(), []string{"stub://a"})

	w.addTenant("blue", "blue-token")
	claim := w.launch("b", "blue")
	w.setToken("blue", "")
	w.stub.destroy("stub://a")
	w.equal(w.listed(), []string{"stub://b"})

	// The machine is an orphan now, and still hidden.
	w.ok(w.kube.Delete(ctx, claim))
	w.reconcile("blue")
	w.retried(w.collect(), "NodeClass blue")

	w.setToken("blue", "blue-token")
	w.ok(w.collect())
	w.reconcile("blue")
	w.setToken("blue", "")
	w.ok(w.collect())
}

func TestListKeepsAClaimWhoseClassWasForcedOut(t *testing.T) {
	w := newWorld(t)
	w.addTenant("blue", "blue-token")
	w.launch("a", "plain")
	w.launch("b", "blue")
	w.stub.destroy("stub://a")
	class := w.class("blue")
	class.Finalizers = nil
	w.ok(w.kube.Update(ctx, class))
	w.ok(w.kube.Delete(ctx, class))
	w.equal(w.listed(), []string{"stub://b"})
	w.retried(w.collect(), "the NodeClass blue of the NodeClaim b does not exist")
}

func TestListMarksAMachineOnItsWayOut(t *testing.T) {
	w := newWorld(t)
	w.launch("a", "plain")
	w.equal(must(w.cloud.List(ctx))[0].DeletionTimestamp.IsZero(), true)
	for _, state := range []pb.Machine_State{pb.Machine_STATE_DELETING, pb.Machine_STATE_FAILED} {
		w.setState("stub://a", state, nil)
		w.equal(must(w.cloud.List(ctx))[0].DeletionTimestamp.IsZero(), false)
	}
}

func TestAnEmptyProviderIDIsNotFoundEvenInAnOutage(t *testing.T) {
	w := newWorld(t)
	w.launch("a", "plain")
	launching := w.addClaim("b", "plain")
	w.stub.refuse(&pb.Error{Message: "the cloud is down"}, "Get", "List", "Delete")
	w.gone(errorOf(w.cloud.Get(ctx, "")))
	w.gone(w.cloud.Delete(ctx, launching))
}

func TestGetWithoutAClaimSearchesEveryClass(t *testing.T) {
	w := newWorld(t)
	w.addTenant("blue", "blue-token")
	w.ok(w.kube.Delete(ctx, w.launch("a", "blue")))
	w.equal(must(w.cloud.Get(ctx, "stub://a")).Status.ProviderID, "stub://a")
	w.gone(errorOf(w.cloud.Get(ctx, "stub://never")))
	w.setToken("blue", "")
	w.retried(errorOf(w.cloud.Get(ctx, "stub://a")), "SecretNotFound")
}

func Test_KARP_BRIDGE_2_AMalformedReadProvesNothing(t *testing.T) {
	w := newWorld(t)
	claim := w.launch("a", "plain")
	for _, spoil := range []func(*pb.ListResponse){
		func(reply *pb.ListResponse) { reply.Account = "" },
		func(reply *pb.ListResponse) { reply.Machines[0].ProviderId = "" },
		func(reply *pb.ListResponse) { reply.Machines[0].ClusterUid = "" },
	} {
		alter(w.stub, "List", spoil)
		w.retried(errorOf(w.cloud.List(ctx)), "MalformedReply")
	}
	alter(w.stub, "Get", func(reply *pb.GetResponse) { reply.Machine = nil })
	w.retried(errorOf(w.cloud.Get(ctx, "stub://a")), "MalformedReply")

	// An absent account does not even match an absent record.
	claim.Annotations = nil
	w.ok(w.kube.Update(ctx, claim))
	w.stub.refuse(&pb.Error{Kind: pb.Error_KIND_NOT_FOUND}, "Get", "Delete")
	w.retried(errorOf(w.cloud.Get(ctx, "stub://a")), "which account")
	w.retried(w.cloud.Delete(ctx, claim), "which account")
}
