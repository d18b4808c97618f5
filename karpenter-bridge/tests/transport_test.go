package tests

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"scalewright.dev/karpenter-bridge/internal/pb"
	"scalewright.dev/karpenter-bridge/internal/remote"
)

var methods = []string{"ValidateClass", "GetCatalog", "Create", "Get", "List", "Delete", "CheckDrift", "Reboot"}

// callAll returns the error of each of Karpenter's methods that can fail.
func (w *world) callAll(claim *karpv1.NodeClaim) []error {
	return []error{
		errorOf(w.instanceTypes(claim.Spec.NodeClassRef.Name)),
		errorOf(w.cloud.Create(ctx, claim)),
		errorOf(w.cloud.Get(ctx, claim.Status.ProviderID)),
		errorOf(w.cloud.List(ctx)),
		errorOf(w.cloud.IsDrifted(ctx, claim)),
		w.cloud.Reboot(ctx, claim, "first"),
		w.cloud.Delete(ctx, claim),
	}
}

func Test_KARP_BRIDGE_1_EveryCallToAHungProviderEnds(t *testing.T) {
	w := newWorld(t)
	claim := w.launch("a", "plain")
	w.redial(func(config *remote.Config) { config.Timeout = 50 * time.Millisecond })
	w.stub.inject(func(context.Context, any, func() any) (any, error) {
		<-t.Context().Done()
		return nil, errors.New("the test is over")
	}, methods...)

	for _, err := range w.callAll(claim) {
		w.retried(err, "DeadlineExceeded")
		// That would end the scheduling pass for every NodePool.
		w.equal(errors.Is(err, context.DeadlineExceeded), false)
	}
	w.addClass("new", nil)
	w.contains(w.ready("new").Message, "DeadlineExceeded")
}

func Test_KARP_BRIDGE_1_NoTransportStatusHasAKind(t *testing.T) {
	w := newWorld(t)
	claim := w.launch("a", "plain")
	for code := codes.Canceled; code <= codes.Unauthenticated; code++ {
		w.stub.inject(func(context.Context, any, func() any) (any, error) { return nil, status.Error(code, "from a proxy") }, methods...)
		for _, err := range w.callAll(claim) {
			w.retried(err, code.String())
		}
	}
}

func Test_KARP_BRIDGE_1_AKindCountsOnlyWhereItHasAMeaning(t *testing.T) {
	w := newWorld(t)
	claim := w.launch("a", "plain")
	w.stub.refuse(&pb.Error{Kind: 99, Message: "from the future"}, methods...)
	for _, err := range w.callAll(claim) {
		w.retried(err, "from the future")
	}
	w.stub.refuse(&pb.Error{Kind: pb.Error_KIND_NOT_FOUND, Message: "no such image"}, "Create", "List", "CheckDrift")
	w.retried(errorOf(w.cloud.Create(ctx, claim)), "no such image")
	w.retried(errorOf(w.cloud.List(ctx)), "no such image")
	w.retried(errorOf(w.cloud.IsDrifted(ctx, claim)), "no such image")
}

func Test_KARP_BRIDGE_1_AStoppedProviderLeavesAStableCondition(t *testing.T) {
	w := newWorld(t)
	claim := w.addClaim("a", "plain")
	w.stub.server.Stop()
	for range 2 {
		failure, _ := errors.AsType[*cloudprovider.CreateError](errorOf(w.cloud.Create(ctx, claim)))
		w.equal(failure.ConditionReason, "ProviderUnreachable")
		w.equal(failure.ConditionMessage, "the call to the provider ended with the gRPC status Unavailable")
	}
}

func TestTheHandshakeWaitsForTheProvider(t *testing.T) {
	w := newWorld(t)
	w.stub.inject(func(_ context.Context, _ any, answer func() any) (any, error) {
		w.stub.inject(nil, "Handshake")
		return nil, status.Error(codes.Unavailable, "starting")
	}, "Handshake")
	w.equal(must(w.cloud.Remote.AwaitHandshake(ctx)), remote.Identity{Name: "stub", LabelKeys: []string{gpuLabel}, CanReboot: true})
	w.equal(len(w.stub.received("Handshake")), 2)

	alter(w.stub, "Handshake", func(reply *pb.HandshakeResponse) { reply.Version = 2 })
	w.retried(errorOf(w.cloud.Remote.AwaitHandshake(ctx)), "speaks version 2")

	stopped, stop := context.WithCancel(ctx)
	stop()
	w.equal(errorOf(w.cloud.Remote.AwaitHandshake(stopped)), context.Canceled)
}

func TestASecretIsNotSentInTheClearBeyondLoopback(t *testing.T) {
	w := newWorld(t)
	w.addTenant("blue", "blue-token")
	claim := w.launch("a", "blue")
	secretsSent := func() (calls int) {
		for _, method := range methods {
			for _, request := range w.stub.received(method) {
				if request.(interface{ GetClass() *pb.Class }).GetClass().Credentials != nil {
					calls++
				}
			}
		}
		return calls
	}
	w.equal(secretsSent(), 2)
	w.redial(func(config *remote.Config) {
		config.IsLoopback = func(netip.Addr) bool { return false }
	})

	// List would otherwise answer for the class that has no Secret.
	w.stub.refuse(&pb.Error{}, "List")
	for _, err := range w.callAll(claim) {
		w.contains(err.Error(), "only over TLS")
	}
	w.reconcile("blue")
	w.equal(w.ready("blue").Reason, "InsecureConnection")
	w.equal(secretsSent(), 2)
	w.launch("b", "plain")
}

func TestASecretReachesNoErrorOrStatus(t *testing.T) {
	const keyFile = `{"private_key": "first-line-of-key\nsecond-line-of-key\n"}`
	for _, test := range []struct{ value, quoted string }{
		{"hunter2\n", "hunter2"},
		{"hunter2", "aHVudGVyMg"},
		{"a/b+c=d", "a%2Fb%2Bc%3Dd"},
		{"pass\"word", `pass\"word`},
		{keyFile, "second-line-of-key"},
	} {
		w := newWorld(t)
		w.addTenant("blue", test.value)
		claim := w.launch("a", "blue")
		w.stub.refuse(&pb.Error{Kind: pb.Error_KIND_CLASS_NOT_READY, Reason: "Bad" + test.quoted, Message: "refused " + test.quoted}, methods...)
		w.reconcile("blue")
		w.equal([]string{w.ready("blue").Reason, w.ready("blue").Message}, []string{"ProviderError", "refused [redacted]"})
		errs := w.callAll(claim)

		w.stub.inject(func(context.Context, any, func() any) (any, error) {
			return nil, status.Error(codes.Internal, "refused "+test.quoted)
		}, methods...)
		for _, err := range append(errs, w.callAll(claim)...) {
			w.contains(err.Error(), "refused [redacted]")
			w.equal(strings.Contains(err.Error(), test.quoted), false)
		}
	}
}
