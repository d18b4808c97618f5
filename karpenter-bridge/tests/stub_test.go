// Package tests drives the bridge against a stub provider on loopback and a fake API server. It is
// one package because each test binary links all of Karpenter.
package tests

import (
	"context"
	"maps"
	"net"
	"path"
	"slices"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"scalewright.dev/karpenter-bridge/internal/pb"
)

const (
	clusterUID = "this-cluster"
	gpuLabel   = "example.com/gpu-model"
)

// stub is a small, correct provider. A class's token is the name of its account.
type stub struct {
	pb.UnimplementedProviderServer
	address string
	server  *grpc.Server

	mutex    sync.Mutex
	machines map[string]*pb.Machine
	requests map[string][]any
	faults   map[string]fault
}

// A fault stands between the bridge and the stub, whose own answer it may ask for.
type fault func(ctx context.Context, request any, answer func() any) (any, error)

func startStub(t *testing.T, address string, options ...grpc.ServerOption) *stub {
	listener := must(net.Listen("tcp", address))
	s := &stub{address: listener.Addr().String(), machines: map[string]*pb.Machine{}, requests: map[string][]any{}, faults: map[string]fault{}}
	s.server = grpc.NewServer(append(options, grpc.UnaryInterceptor(s.intercept))...)
	pb.RegisterProviderServer(s.server, s)
	go s.server.Serve(listener)
	t.Cleanup(s.server.Stop)
	return s
}

func (s *stub) intercept(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	method := path.Base(info.FullMethod)
	s.mutex.Lock()
	s.requests[method] = append(s.requests[method], request)
	injected := s.faults[method]
	s.mutex.Unlock()
	answer := func() any {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		return proto.Clone(must(handler(ctx, request)).(proto.Message))
	}
	if injected != nil {
		return injected(ctx, request, answer)
	}
	return answer(), nil
}

func (s *stub) inject(injected fault, methods ...string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, method := range methods {
		s.faults[method] = injected
	}
}

// alter has the stub do its work, and then spoils the reply.
func alter[Reply any](s *stub, method string, change func(Reply)) {
	s.inject(func(_ context.Context, _ any, answer func() any) (any, error) {
		reply := answer().(Reply)
		change(reply)
		return reply, nil
	}, method)
}

// refuse has the stub do nothing. Every reply has its error in field 1, so one type serves for all.
func (s *stub) refuse(failure *pb.Error, methods ...string) {
	s.inject(func(context.Context, any, func() any) (any, error) { return &pb.CreateResponse{Error: failure}, nil }, methods...)
}

func (s *stub) received(method string) []any {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.requests[method])
}

func (s *stub) ids() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Sorted(maps.Keys(s.machines))
}

// edit changes the cloud behind the bridge's back.
func (s *stub) edit(change func(machines map[string]*pb.Machine)) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	change(s.machines)
}

func (s *stub) plant(machine *pb.Machine) {
	s.edit(func(machines map[string]*pb.Machine) { machines[machine.ProviderId] = machine })
}

func (s *stub) destroy(id string) {
	s.edit(func(machines map[string]*pb.Machine) { delete(machines, id) })
}

func accountOf(class *pb.Class) string {
	if class.Credentials == nil {
		return "own"
	}
	return string(class.Credentials.Data["token"])
}

func instanceType(name string) *pb.InstanceType {
	return &pb.InstanceType{
		Name:     name,
		Labels:   map[string]string{corev1.LabelInstanceTypeStable: name, corev1.LabelArchStable: "amd64", corev1.LabelOSStable: "linux"},
		Capacity: map[string]string{"cpu": "2", "memory": "4Gi", "pods": "110"},
		Overhead: map[string]string{"cpu": "100m"},
		Offerings: []*pb.Offering{
			{Zone: "zone-a", Region: "north", CapacityType: "on-demand", Price: 0.03, Available: true},
			{Zone: "zone-b", Region: "north", CapacityType: "spot", Price: 0.01},
		},
	}
}

func machine(id, account, className, claimUID string) *pb.Machine {
	labels := instanceType("small").Labels
	labels[corev1.LabelTopologyZone], labels[karpv1.CapacityTypeLabelKey] = "zone-a", "on-demand"
	return &pb.Machine{
		ProviderId: id, State: pb.Machine_STATE_RUNNING, Account: account, Fingerprint: "first",
		ClusterUid: clusterUID, ClassName: className, ClaimUid: claimUID, Labels: labels,
		Capacity:    instanceType("small").Capacity,
		Allocatable: map[string]string{"cpu": "1900m", "memory": "4Gi", "pods": "110"},
	}
}

func (s *stub) Handshake(context.Context, *pb.HandshakeRequest) (*pb.HandshakeResponse, error) {
	return &pb.HandshakeResponse{Version: 1, Name: "stub", LabelKeys: []string{gpuLabel}, CanReboot: true}, nil
}

func (s *stub) ValidateClass(_ context.Context, request *pb.ValidateClassRequest) (*pb.ValidateClassResponse, error) {
	return &pb.ValidateClassResponse{Account: accountOf(request.Class)}, nil
}

func (s *stub) GetCatalog(_ context.Context, request *pb.GetCatalogRequest) (*pb.GetCatalogResponse, error) {
	if request.KnownRevision == "1" {
		return &pb.GetCatalogResponse{Revision: "1", Unchanged: true}, nil
	}
	gpu := instanceType("gpu")
	gpu.Labels[gpuLabel], gpu.Capacity["example.com/fpga"] = "a100", "2"
	return &pb.GetCatalogResponse{Revision: "1", InstanceTypes: []*pb.InstanceType{instanceType("small"), gpu}}, nil
}

func (s *stub) Create(_ context.Context, request *pb.CreateRequest) (*pb.CreateResponse, error) {
	id := "stub://" + request.Claim.Name
	s.machines[id] = machine(id, accountOf(request.Class), request.Class.Name, request.Claim.Uid)
	return &pb.CreateResponse{Machine: s.machines[id]}, nil
}

func (s *stub) Get(_ context.Context, request *pb.GetRequest) (*pb.GetResponse, error) {
	account, found := accountOf(request.Class), s.machines[request.ProviderId]
	if found.GetAccount() != account || found.ClaimUid != request.ClaimUid {
		return &pb.GetResponse{Error: &pb.Error{Kind: pb.Error_KIND_NOT_FOUND}, Account: account}, nil
	}
	return &pb.GetResponse{Machine: found, Account: account}, nil
}

// List leaves other clusters' machines in, so that the tests see the bridge's own guard.
func (s *stub) List(_ context.Context, request *pb.ListRequest) (*pb.ListResponse, error) {
	reply := &pb.ListResponse{Account: accountOf(request.Class)}
	for _, found := range s.machines {
		if found.Account == reply.Account {
			reply.Machines = append(reply.Machines, found)
		}
	}
	return reply, nil
}

func (s *stub) Delete(_ context.Context, request *pb.DeleteRequest) (*pb.DeleteResponse, error) {
	account, found := accountOf(request.Class), s.machines[request.ProviderId]
	if found.GetAccount() != account || found.ClaimUid != request.ClaimUid {
		return &pb.DeleteResponse{Error: &pb.Error{Kind: pb.Error_KIND_NOT_FOUND}, Account: account}, nil
	}
	delete(s.machines, request.ProviderId)
	return &pb.DeleteResponse{Account: account}, nil
}

func (s *stub) CheckDrift(_ context.Context, request *pb.CheckDriftRequest) (*pb.CheckDriftResponse, error) {
	if request.Fingerprint != "first" {
		return &pb.CheckDriftResponse{Reason: "ParametersChanged"}, nil
	}
	return &pb.CheckDriftResponse{}, nil
}

func (s *stub) Reboot(_ context.Context, request *pb.RebootRequest) (*pb.RebootResponse, error) {
	account, found := accountOf(request.Class), s.machines[request.ProviderId]
	if found.GetAccount() != account || found.ClaimUid != request.ClaimUid {
		return &pb.RebootResponse{Error: &pb.Error{Kind: pb.Error_KIND_NOT_FOUND}, Account: account}, nil
	}
	return &pb.RebootResponse{Account: account}, nil
}
