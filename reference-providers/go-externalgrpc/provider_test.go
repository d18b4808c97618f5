package main

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"example.com/go-externalgrpc-provider/pb"
)

func TestAnIncreaseShowsBeforeTheCloudAnswersAndQueuedCreatesCanBeCancelled(t *testing.T) {
	inWorld(t, func(w *world) {
		w.set(faults{slowness: 20 * time.Second})
		w.expect(w.increase(7) == nil, "the increase was refused")
		w.expectSizes(7, 0)
		w.expect(w.increase(2) != nil && w.increase(0) != nil, "an increase out of bounds was accepted")
		w.expect(w.decrease(-3) != nil && w.decrease(1) != nil, "a create that is on its way was cancelled")
		w.expect(w.decrease(-2) == nil, "the queued creates were not cancelled")
		w.loop(time.Minute)
		w.expectSizes(5, 5)
	})
}

func TestALateListUndoesNoWrite(t *testing.T) {
	inWorld(t, func(w *world) {
		first := w.grow(2)[0].Id
		w.set(faults{staleList: new(w.machines())})
		w.expect(w.remove("web", first) == nil, "the delete was refused")
		for _, instance := range w.grow(2) {
			w.expect(instance.Id != first, "the deleted machine is back")
		}
		w.expectSizes(3, 3)
	})
}

func TestAnOutsideChangeWaitsForRefresh(t *testing.T) {
	inWorld(t, func(w *world) {
		w.expect(w.memory.Delete(w.Context(), w.grow(2)[0].Id) == nil, "cannot delete")
		time.Sleep(2 * timing.ListLag)
		w.expectSizes(2, 1)
		w.loop(0)
		w.expectSizes(1, 1)
	})
}

func TestALostReplyIsSettledByTheList(t *testing.T) {
	inWorld(t, func(w *world) {
		w.set(faults{losesReply: true, staleList: &[]Machine{}})
		waiting := w.grow(1)[0]
		w.expect(waiting.Status.ErrorInfo == nil, "it is reported as failed: %v", waiting)
		w.expect(w.remove("web", waiting.Id) != nil && w.decrease(-1) != nil, "a possible machine was forgotten")
		w.set(faults{})
		w.loop(timing.ListInterval)
		w.expectSizes(1, 1)
		w.expect(w.instances()[0].Id == w.machines()[0].ProviderID, "got %v", w.instances())
	})
}

func TestAFailedCreateIsReportedAndCanBeRemoved(t *testing.T) {
	for refusal, class := range map[error]int32{ErrSoldOut: 1, errOutage: 99} {
		inWorld(t, func(w *world) {
			w.set(faults{refusal: refusal})
			w.grow(1)
			w.loop(timing.ListLag + timing.ListInterval)
			got := w.instances()[0]
			w.expect(got.Status.InstanceState == pb.InstanceStatus_instanceCreating, "got %v", got)
			w.expect(got.Status.ErrorInfo.GetInstanceErrorClass() == class, "got %v", got)
			w.expect(w.remove("web", got.Id) == nil, "the placeholder stays")
			w.expectSizes(0, 0)
		})
	}
}

func TestADeleteTakesOnlyWhatItMay(t *testing.T) {
	inWorld(t, func(w *world) {
		instances := w.grow(2)
		a, b := instances[0].Id, instances[1].Id
		w.expect(w.remove("other", a) != nil, "another group's machine was accepted")
		w.expect(w.remove("web", a, "unknown") != nil, "a bad batch was accepted")
		w.expect(w.remove("web", a, b) != nil, "minSize was ignored")
		w.set(faults{refusal: errOutage})
		w.expect(w.remove("web", a) != nil, "the cloud's refusal was hidden")
		w.expectSizes(2, 2)
		w.set(faults{})
		w.expect(w.remove("web", a, a) == nil && w.remove("web", a) == nil, "a repeat failed")
		w.expectSizes(1, 1)
		w.expect(w.machines()[0].ProviderID == b, "the wrong machine went")
	})
}

func TestAFailedListKeepsTheMachinesAndInTheEndFailsRefresh(t *testing.T) {
	inWorld(t, func(w *world) {
		w.grow(2)
		w.set(faults{listErr: errOutage})
		w.loop(maxStaleness)
		time.Sleep(time.Minute)
		_, err := w.Refresh(w.Context(), nil)
		w.expect(err != nil, "Refresh succeeded")
		w.expectSizes(2, 2)
	})
}

func TestARestartFindsThisClustersMachinesAndNoOthers(t *testing.T) {
	inWorld(t, func(w *world) {
		w.grow(2)
		w.set(faults{staleList: new(append(w.machines(), Machine{ProviderID: "foreign", Cluster: "prod", Group: "web"}))})
		w.restart()
		w.expectSizes(2, 2)
		_, err := NewProvider(w.Context(), Config{Cluster: "demo"}, w.memory, timing)
		w.expect(err != nil && strings.Contains(err.Error(), `"web", which is not configured`), "got %v", err)
	})
}

func TestTheTemplateIsInBothFields(t *testing.T) {
	inWorld(t, func(w *world) {
		response, _ := w.NodeGroupTemplateNodeInfo(w.Context(), &pb.NodeGroupTemplateNodeInfoRequest{Id: "web"})
		var node pb.Node
		w.expect(proto.Unmarshal(response.NodeBytes, &node) == nil && proto.Equal(&node, response.NodeInfo), "the fields differ")
		allocatable := node.Status.Allocatable
		w.expect(allocatable["cpu"].String_ == "1900m" && allocatable["example.com/fpga"].String_ == "1", "got %v", allocatable)
	})
}
