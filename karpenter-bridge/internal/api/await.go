package api

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/object"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

const crdRetry = time.Second

// AwaitCRDs returns once the cluster serves the bridge's kinds, since a release may be applied
// before its CRDs. It logs which are missing, each time that changes.
func AwaitCRDs(ctx context.Context, mapper meta.RESTMapper) error {
	var lastLogged []string
	return wait.PollUntilContextCancel(ctx, crdRetry, true, func(ctx context.Context) (bool, error) {
		missing, err := missingKinds(mapper)
		if len(missing) > 0 && !slices.Equal(missing, lastLogged) {
			lastLogged = missing
			log.FromContext(ctx).Info("waiting for the CRDs", "missing", missing,
				"remedy", "karpenter-bridge --print-crds | kubectl apply --server-side -f -")
		}
		return len(missing) == 0, err
	})
}

func missingKinds(mapper meta.RESTMapper) ([]string, error) {
	var missing []string
	for _, required := range []client.Object{&karpv1.NodePool{}, &karpv1.NodeClaim{}, &NodeClass{}} {
		kind := object.GVK(required)
		_, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
		if meta.IsNoMatchError(err) {
			missing = append(missing, kind.GroupKind().String())
		} else if err != nil {
			return nil, fmt.Errorf("looking for the CRD of %s, %w", kind.GroupKind(), err)
		}
	}
	return missing, nil
}
