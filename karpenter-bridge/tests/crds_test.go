package tests

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalewright.dev/karpenter-bridge/internal/api"
)

// discovery stands for the API server's list of kinds.
type discovery struct {
	meta.RESTMapper
	lookUp func(schema.GroupKind) error
}

func (d discovery) RESTMapping(kind schema.GroupKind, _ ...string) (*meta.RESTMapping, error) {
	return &meta.RESTMapping{}, d.lookUp(kind)
}

func TestTheBridgeWaitsForEachOfItsCRDs(t *testing.T) {
	for _, late := range []string{"NodePool", "NodeClaim", "NodeClass"} {
		synctest.Test(t, func(t *testing.T) {
			w := &world{T: t}
			missesLeft := 1000
			err := api.AwaitCRDs(t.Context(), discovery{lookUp: func(kind schema.GroupKind) error {
				if kind.Kind != late || missesLeft == 0 {
					return nil
				}
				missesLeft--
				return &meta.NoKindMatchError{GroupKind: kind}
			}})
			w.equal([]any{late, err, missesLeft}, []any{late, nil, 0})
		})
	}
}

func TestAnyOtherFailureToFindACRDIsReported(t *testing.T) {
	w := &world{T: t}
	refused := discovery{lookUp: func(schema.GroupKind) error { return errors.New("forbidden") }}
	w.retried(api.AwaitCRDs(context.Background(), refused), "NodePool.karpenter.sh, forbidden")
}
