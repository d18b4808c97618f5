package tests

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"scalewright.dev/karpenter-bridge/internal/pb"
)

var standingBy = &pb.Error{Reason: "Standby", Message: "another process holds the Lease"}

func TestAStandbyCostsNoClassClaimOrMachine(t *testing.T) {
	w := newWorld(t)
	claim := w.launch("a", "plain")
	w.stub.refuse(standingBy, methods...)
	for _, err := range append(w.callAll(claim), w.collect()) {
		w.retried(err, standingBy.Message)
	}
	w.expectReady("plain", "True", "Ready", "")
	w.addClass("new", nil)
	w.expectReady("new", "Unknown", "Standby", standingBy.Message)
	w.equal(w.reconcile("new").RequeueAfter, 10*time.Second)

	w.stub.inject(nil, methods...)
	w.expectReady("new", "True", "Ready", "")
	w.equal(w.listed(), []string{w.reread(claim).Status.ProviderID})
}

func TestAConnectionToAStandbyIsReplaced(t *testing.T) {
	for name, refuse := range map[string]func() (any, error){
		"in the reply": func() (any, error) { return &pb.ListResponse{Error: standingBy}, nil },
		"as a status":  func() (any, error) { return nil, status.Error(codes.Unavailable, standingBy.Message) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.launch("a", "plain")
			// As behind a Service, the first connection leads to the standby and a later one does not.
			var first sync.Once
			var stuck string
			w.stub.inject(func(ctx context.Context, _ any, answer func() any) (any, error) {
				caller, _ := peer.FromContext(ctx)
				first.Do(func() { stuck = caller.Addr.String() })
				if caller.Addr.String() == stuck {
					return refuse()
				}
				return answer(), nil
			}, "List")
			w.retried(errorOf(w.cloud.List(ctx)), standingBy.Message)
			w.equal(w.listed(), []string{"stub://a"})
		})
	}
}

func TestAProviderWhoseServiceIsOffSaysSoAtStartAndOnTheClass(t *testing.T) {
	const advice = "add a karpenter section to the configuration"
	w := newWorld(t)
	off := func(context.Context, any, func() any) (any, error) {
		w.stub.inject(nil, "Handshake")
		return nil, status.Error(codes.Unimplemented, advice)
	}
	w.stub.inject(func(context.Context, any, func() any) (any, error) {
		w.stub.inject(off, "Handshake")
		return nil, status.Error(codes.Unavailable, "starting")
	}, "Handshake")
	var logged strings.Builder
	logger := funcr.New(func(_, line string) { logged.WriteString(line) }, funcr.Options{})
	must(w.cloud.Remote.AwaitHandshake(log.IntoContext(ctx, logger)))
	w.contains(logged.String(), advice)

	w.stub.inject(off, "ValidateClass")
	w.addClass("new", nil)
	w.expectReady("new", "Unknown", "KarpenterNotServed", advice)
}
