package api

import (
	"bytes"
	_ "embed"
	"fmt"
	"io"

	"sigs.k8s.io/karpenter/pkg/apis"
)

//go:embed nodeclass.yaml
var nodeClassCRD []byte

// WriteCRDs writes the CRDs that the bridge needs, as YAML documents. It leaves out CapacityBuffer,
// which is off by default and which Cluster Autoscaler installs too.
func WriteCRDs(out io.Writer) error {
	for _, crd := range [][]byte{apis.NodePoolCRD, apis.NodeClaimCRD, apis.NodeOverlayCRD, nodeClassCRD} {
		document := bytes.TrimSpace(bytes.TrimPrefix(crd, []byte("---\n")))
		if _, err := fmt.Fprintf(out, "---\n%s\n", document); err != nil {
			return err
		}
	}
	return nil
}
