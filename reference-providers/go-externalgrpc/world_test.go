package main

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"example.com/go-externalgrpc-provider/pb"
)

var (
	errOutage = errors.New("connection reset")
	timing    = Timing{ListInterval: 10 * time.Second, ListLag: time.Minute}
	config    = Config{Cluster: "demo", NodeGroups: []Group{
		{ID: "web", MinSize: 1, MaxSize: 8, Capacity: map[string]string{"cpu": "2", "example.com/fpga": "1"}, Allocatable: map[string]string{"cpu": "1900m"}},
		{ID: "other", MaxSize: 8},
	}}
)

// world is a provider over a cloud with faults.
type world struct {
	*testing.T
	*Provider
	memory *Memory

	faultsMu sync.Mutex
	faults   faults
}

type faults struct {
	refusal    error // of creates and deletes
	losesReply bool
	slowness   time.Duration
	listErr    error
	staleList  *[]Machine
}

// inWorld runs a test on a fake clock, so time.Sleep takes no real time.
func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, memory: NewMemory()}
		w.restart()
		test(w)
	})
}

func (w *world) restart() {
	provider, err := NewProvider(w.Context(), config, faulty{w}, timing)
	w.expect(err == nil, "cannot start: %v", err)
	w.Provider = provider
}

func (w *world) set(f faults) {
	w.faultsMu.Lock()
	defer w.faultsMu.Unlock()
	w.faults = f
}

type faulty struct{ w *world }

func (f faulty) now() faults {
	f.w.faultsMu.Lock()
	defer f.w.faultsMu.Unlock()
	return f.w.faults
}

func (f faulty) List(ctx context.Context, cluster string) ([]Machine, error) {
	if stale := f.now().staleList; stale != nil {
		return slices.Clone(*stale), nil
	}
	machines, _ := f.w.memory.List(ctx, cluster)
	return machines, f.now().listErr
}

func (f faulty) Create(ctx context.Context, name, cluster string, group Group) (Machine, error) {
	now := f.now()
	time.Sleep(now.slowness)
	if now.refusal != nil {
		return Machine{}, now.refusal
	}
	machine, err := f.w.memory.Create(ctx, name, cluster, group)
	if now.losesReply {
		return Machine{}, errOutage
	}
	return machine, err
}

func (f faulty) Delete(ctx context.Context, providerID string) error {
	if err := f.now().refusal; err != nil {
		return err
	}
	return f.w.memory.Delete(ctx, providerID)
}

func (w *world) expect(holds bool, format string, args ...any) {
	w.Helper()
	if !holds {
		w.Fatalf(format, args...)
	}
}

// loop lets time pass, and then starts one of the autoscaler's loops.
func (w *world) loop(after time.Duration) {
	w.Helper()
	time.Sleep(after)
	synctest.Wait()
	_, err := w.Refresh(w.Context(), nil)
	w.expect(err == nil, "Refresh: %v", err)
}

func (w *world) increase(delta int32) error {
	_, err := w.NodeGroupIncreaseSize(w.Context(), &pb.NodeGroupIncreaseSizeRequest{Id: "web", Delta: delta})
	synctest.Wait()
	return err
}

func (w *world) decrease(delta int32) error {
	_, err := w.NodeGroupDecreaseTargetSize(w.Context(), &pb.NodeGroupDecreaseTargetSizeRequest{Id: "web", Delta: delta})
	return err
}

func (w *world) remove(group string, ids ...string) error {
	request := &pb.NodeGroupDeleteNodesRequest{Id: group}
	for _, id := range ids {
		request.Nodes = append(request.Nodes, &pb.ExternalGrpcNode{ProviderID: id})
	}
	_, err := w.NodeGroupDeleteNodes(w.Context(), request)
	return err
}

// grow returns the group's instances once the new ones are running.
func (w *world) grow(delta int32) []*pb.Instance {
	w.Helper()
	w.expect(w.increase(delta) == nil, "the increase was refused")
	w.loop(timing.ListInterval)
	return w.instances()
}

func (w *world) instances() []*pb.Instance {
	response, _ := w.NodeGroupNodes(w.Context(), &pb.NodeGroupNodesRequest{Id: "web"})
	return response.Instances
}

func (w *world) machines() []Machine {
	machines, _ := w.memory.List(w.Context(), "demo")
	return machines
}

func (w *world) expectSizes(target, machines int) {
	w.Helper()
	size, _ := w.NodeGroupTargetSize(w.Context(), &pb.NodeGroupTargetSizeRequest{Id: "web"})
	got := [3]int{int(size.TargetSize), len(w.instances()), len(w.machines())}
	w.expect(got == [3]int{target, target, machines}, "the target, the instances and the machines are %v", got)
}
