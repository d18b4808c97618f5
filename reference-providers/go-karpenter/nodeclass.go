package main

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/awslabs/operatorpkg/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/karpenter/pkg/apis"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

const (
	Group = "go-karpenter.example.com"

	LabelFamily    = Group + "/family"
	HashAnnotation = Group + "/settings-hash"
	// Finalizer is on every class that may have machines.
	Finalizer = Group + "/machines"
)

// ANCHOR: nodeclass
type NodeClass struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec struct {
		// Project cannot be changed, so a class's machines are always where it looks for them.
		Project string `json:"project"`
		// SecretRef names a Secret with the keys "token" and "userData".
		SecretRef corev1.SecretReference `json:"secretRef"`
		Settings  Settings               `json:"settings"`
	} `json:"spec"`
	Status struct {
		Conditions []status.Condition `json:"conditions,omitempty"`
	} `json:"status,omitzero"`
}

// Settings shape a machine, so changing one replaces the class's nodes. Give every new field
// omitempty: otherwise the upgrade that adds it changes every hash, and replaces every node.
type Settings struct {
	Image   string `json:"image"`
	Network string `json:"network,omitempty"`
}

// The core reads both of these globals without a lock, so they must be complete before it starts.
func init() {
	version := schema.GroupVersion{Group: Group, Version: "v1"}
	scheme.Scheme.AddKnownTypes(version, &NodeClass{}, &NodeClassList{})
	metav1.AddToGroupVersion(scheme.Scheme, version)
	karpv1.WellKnownLabels.Insert(LabelFamily)
}

// ANCHOR_END: nodeclass

func (s Settings) Hash() string {
	encoded, _ := json.Marshal(s) // Plain data always encodes.
	return fmt.Sprintf("%.8x", sha256.Sum256(encoded))
}

func (c *NodeClass) StatusConditions(options ...status.ForOption) status.ConditionSet {
	return status.NewReadyConditions().For(c, options...)
}

func (c *NodeClass) GetConditions() []status.Condition { return c.Status.Conditions }

func (c *NodeClass) SetConditions(conditions []status.Condition) { c.Status.Conditions = conditions }

// DeepCopy must also clone any map, slice or pointer that you add to the class.
func (c *NodeClass) DeepCopy() *NodeClass {
	copied := *c
	c.ObjectMeta.DeepCopyInto(&copied.ObjectMeta)
	copied.Status.Conditions = slices.Clone(c.Status.Conditions)
	return &copied
}

func (c *NodeClass) DeepCopyObject() runtime.Object { return c.DeepCopy() }

type NodeClassList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []NodeClass `json:"items"`
}

func (l *NodeClassList) DeepCopyObject() runtime.Object {
	copied := &NodeClassList{TypeMeta: l.TypeMeta, ListMeta: *l.ListMeta.DeepCopy()}
	for _, class := range l.Items {
		copied.Items = append(copied.Items, *class.DeepCopy())
	}
	return copied
}

//go:embed nodeclass.yaml
var nodeClassCRD []byte

// writeCRDs takes Karpenter's own CRDs from the module, so they always match the compiled core.
func writeCRDs(out io.Writer) error {
	for _, crd := range [][]byte{apis.NodePoolCRD, apis.NodeClaimCRD, apis.NodeOverlayCRD, nodeClassCRD} {
		if _, err := fmt.Fprintf(out, "---\n%s", bytes.TrimPrefix(crd, []byte("---\n"))); err != nil {
			return err
		}
	}
	return nil
}
