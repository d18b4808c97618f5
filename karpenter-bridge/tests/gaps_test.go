package tests

import (
	"slices"
	"testing"
	"time"

	"scalewright.dev/karpenter-bridge/internal/pb"
)

const zoneDown = "zone-a does not answer"

// hide leaves machines out of every list, which admits to the gap.
func (w *world) hide(ids ...string) {
	alter(w.stub, "List", func(reply *pb.ListResponse) {
		reply.Gap = zoneDown
		reply.Machines = slices.DeleteFunc(reply.Machines, func(found *pb.Machine) bool { return slices.Contains(ids, found.ProviderId) })
	})
}

func TestAGapKeepsItsClaimsAndHoldsUpNoOtherClass(t *testing.T) {
	w := newWorld(t)
	w.addTenant("blue", "blue-token")
	w.launch("hidden", "plain")
	w.launch("shown", "plain")
	w.launch("gone", "blue")
	w.stub.destroy("stub://gone")
	alter(w.stub, "List", func(reply *pb.ListResponse) {
		if reply.Account == "own" {
			reply.Gap, reply.Machines = zoneDown, []*pb.Machine{machine("stub://shown", "own", "plain", "uid-shown")}
		}
	})
	w.equal(w.listed(), []string{"stub://shown", "stub://hidden"})
	w.equal(w.stub.received("List")[0].(*pb.ListRequest).AllowGap, true)
}

func TestAMachineWithoutAClaimIsNotGoneWhileThereIsAGap(t *testing.T) {
	w := newWorld(t)
	w.ok(w.kube.Delete(ctx, w.launch("a", "plain")))
	w.hide("stub://a")
	w.retried(errorOf(w.cloud.Get(ctx, "stub://a")), zoneDown)
}

func TestAnOrphanBesideAGapIsCollected(t *testing.T) {
	w := newWorld(t)
	w.launch("a", "plain")
	w.stub.plant(machine(orphanID, "own", "plain", "uid-gone"))
	w.hide("stub://a")
	w.retried(w.collect(), zoneDown)
	w.equal(w.stub.ids(), []string{"stub://a"})
}

func TestAnOrphanInAGapKeepsItsNode(t *testing.T) {
	w := newPatientWorld(t)
	w.addNode("node", orphanID, "Unknown")
	w.run(0)
	w.hide(orphanID)
	w.retried(w.collector.Collect(ctx), zoneDown)
	w.equal(w.node("node") != nil, true)
}

func TestAGapDoesNotHideThatAClusterIsARestoredCopy(t *testing.T) {
	w := newWorld(t)
	w.launch("a", "plain")
	w.addNode("a", "stub://a", "Unknown")
	w.stub.plant(machine(orphanID, "own", "plain", "uid-gone"))
	w.hide("stub://a")
	w.retried(w.collect(), "restored copy")
	w.equal(w.stub.ids(), []string{"stub://a", orphanID})
}

func TestADeletedClassWaitsForAGapToClose(t *testing.T) {
	w := newWorld(t)
	w.ok(w.kube.Delete(ctx, w.launch("a", "plain")))
	w.hide("stub://a")
	w.clock.Step(time.Hour)
	w.reconcile("plain")
	w.ok(w.kube.Delete(ctx, w.class("plain")))
	w.expectReady("plain", "False", "Terminating", zoneDown)

	w.stub.inject(nil, "List")
	w.ok(w.collect())
	w.reconcile("plain")
	w.equal(w.class("plain") == nil, true)
}

func TestAGapIsNoSignThatAClassChangedAccount(t *testing.T) {
	w := newWorld(t)
	w.addTenant("blue", "first")
	w.launch("a", "blue")
	w.setToken("blue", "rotated")
	w.stub.plant(machine("stub://a", "rotated", "blue", "uid-a"))
	w.hide("stub://a")
	w.expectReady("blue", "True", "Ready", "")
	w.equal(w.class("blue").Status.Account, "first")
}

func TestAGapQuotesNoSecret(t *testing.T) {
	w := newWorld(t)
	w.addTenant("blue", "blue-token")
	alter(w.stub, "List", func(reply *pb.ListResponse) { reply.Gap = "zone-a refused\nblue-token" })
	w.contains(must(w.cloud.ListClass(ctx, w.class("blue"))).Gap.Error(), "zone-a refused [redacted]")
}
