package tests

import (
	"context"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"scalewright.dev/karpenter-bridge/internal/controllers"
	"scalewright.dev/karpenter-bridge/internal/pb"
)

var outOfStock = &pb.Error{Reason: "OutOfStock", Message: "zone-a has no small machines"}

// tick looks at a class's booting machines once, and returns how soon it would again.
func (w *world) tick(boots *controllers.Boots, className string) time.Duration {
	after := must(boots.Reconcile(ctx, reconcile.Request{NamespacedName: client.ObjectKey{Name: className}})).RequeueAfter
	w.clock.Step(after)
	return after
}

func (w *world) claimNames() (names []string) {
	var claims karpv1.NodeClaimList
	w.ok(w.kube.List(ctx, &claims))
	for _, claim := range claims.Items {
		names = append(names, claim.Name)
	}
	return names
}

func (w *world) setState(id string, state pb.Machine_State, failure *pb.Error) {
	w.stub.edit(func(machines map[string]*pb.Machine) { machines[id].State, machines[id].Failure = state, failure })
}

func (w *world) register(claim *karpv1.NodeClaim) {
	claim.Status.NodeName = claim.Name
	w.ok(w.kube.Update(ctx, claim))
}

func TestAFailedMachineLosesItsClaimAndGivesItsCause(t *testing.T) {
	w := newWorld(t)
	w.launch("failed", "plain")
	w.launch("stopped", "plain")
	w.setState("stub://failed", pb.Machine_STATE_FAILED, outOfStock)
	w.setState("stub://stopped", pb.Machine_STATE_STOPPED, nil)
	must(w.instanceTypes("plain"))

	w.tick(controllers.NewBoots(w.cloud), "plain")
	w.equal(w.claimNames(), []string{"stopped"})
	w.equal(w.event("MachineFailed"), "The machine stub://failed failed to launch: OutOfStock: zone-a has no small machines")
	w.equal(w.events[0].InvolvedObject.(*karpv1.NodeClaim).Name, "failed")
	must(w.instanceTypes("plain"))
	w.equal(w.lastKnownRevision(), "")
}

func TestAFailureNeedsNoCauseAndQuotesNoSecret(t *testing.T) {
	for want, failure := range map[string]*pb.Error{"the provider gave no message": nil, "[redacted] is over quota": {Message: "blue-token is over quota"}} {
		w := newWorld(t)
		w.addTenant("blue", "blue-token")
		w.launch("a", "blue")
		w.setState("stub://a", pb.Machine_STATE_FAILED, failure)
		w.tick(controllers.NewBoots(w.cloud), "blue")
		w.contains(w.event("MachineFailed"), want)
	}
}

func TestBootingMachinesShareOneListUntilTheyHaveJoined(t *testing.T) {
	w := newWorld(t)
	boots := controllers.NewBoots(w.cloud)
	w.addClaim("launching", "plain")
	claims := []*karpv1.NodeClaim{w.launch("a", "plain"), w.launch("b", "plain"), w.launch("c", "plain")}
	for _, claim := range claims {
		w.equal(w.tick(boots, "plain"), 5*time.Second)
		w.register(claim)
	}
	w.equal(w.tick(boots, "plain"), time.Duration(0))
	w.equal([]int{len(w.stub.received("List")), len(w.stub.received("Get"))}, []int{3, 0})
}

func TestAMachineThatVanishesBeforeItJoinsLosesItsClaim(t *testing.T) {
	w := newWorld(t)
	w.launch("booting", "plain")
	w.register(w.launch("joined", "plain"))
	w.stub.destroy("stub://booting")
	w.stub.destroy("stub://joined")
	w.tick(controllers.NewBoots(w.cloud), "plain")
	w.equal(w.claimNames(), []string{"joined"})
	w.contains(w.event("MachineVanished"), "stub://booting")
}

func TestAnUnlistedMachineIsAskedForSeldom(t *testing.T) {
	w := newWorld(t)
	boots := controllers.NewBoots(w.cloud)
	w.launch("a", "plain")
	alter(w.stub, "List", func(reply *pb.ListResponse) { reply.Machines = nil })
	for range 12 {
		w.tick(boots, "plain")
	}
	w.equal([]any{w.claimNames(), len(w.stub.received("Get"))}, []any{[]string{"a"}, 2})

	w.setState("stub://a", pb.Machine_STATE_FAILED, outOfStock)
	w.tick(boots, "plain")
	w.contains(w.event("MachineFailed"), "OutOfStock")
}

func TestABootingClaimOutlastsEveryDoubt(t *testing.T) {
	for name, doubt := range map[string]func(*world){
		"a gap":           func(w *world) { w.hide() },
		"a failed list":   func(w *world) { w.stub.refuse(&pb.Error{Kind: pb.Error_KIND_NOT_FOUND}, "List") },
		"a failed get":    func(w *world) { w.stub.refuse(&pb.Error{Message: "the cloud is down"}, "Get") },
		"another account": func(w *world) { w.setToken("blue", "second") },
		"no Secret":       func(w *world) { w.setToken("blue", "") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.addTenant("blue", "first")
			w.launch("a", "blue")
			w.stub.destroy("stub://a")
			doubt(w)
			w.equal(w.tick(controllers.NewBoots(w.cloud), "blue"), 5*time.Second)
			w.equal(w.claimNames(), []string{"a"})
		})
	}
}

func TestAFailureBesideAGapIsReported(t *testing.T) {
	w := newWorld(t)
	w.launch("a", "plain")
	w.setState("stub://a", pb.Machine_STATE_FAILED, outOfStock)
	w.hide()
	w.tick(controllers.NewBoots(w.cloud), "plain")
	w.equal(w.claimNames(), []string(nil))
}

func TestAClaimLaunchedDuringTheListIsNotJudgedByIt(t *testing.T) {
	w := newWorld(t)
	w.launch("a", "plain")
	w.stub.inject(func(_ context.Context, _ any, answer func() any) (any, error) {
		defer w.launch("b", "plain")
		return answer(), nil
	}, "List")
	w.tick(controllers.NewBoots(w.cloud), "plain")
	w.equal([]any{w.claimNames(), len(w.stub.received("Get"))}, []any{[]string{"a", "b"}, 0})
}
