// Package api defines the NodeClass, and the names that the bridge puts on objects.
package api

import (
	"slices"

	"github.com/awslabs/operatorpkg/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

const (
	Group = "scalewright.dev"
	Kind  = "NodeClass"

	// Finalizer keeps a class until its claims and machines are gone.
	Finalizer = Group + "/machines"
	// AccountAnnotation holds the account in which a claim's machine was last seen. On a class,
	// it holds an account that the operator has moved the class to on purpose.
	AccountAnnotation = Group + "/account"
	// FingerprintAnnotation holds the provider's record of how a claim's machine was launched.
	FingerprintAnnotation = Group + "/fingerprint"
	// OrphanAnnotation, on a Node, holds the provider ID of its machine, which has no claim.
	OrphanAnnotation = Group + "/orphan"
	// OrphanedAtAnnotation, on that Node, holds the time at which the wait for its drain began.
	OrphanedAtAnnotation = Group + "/orphaned-at"
	// ProviderAnnotation, on the Lease, holds the name of the last leader's provider.
	ProviderAnnotation = Group + "/provider"
	// ClassesAnnotation, on a Secret, lists the only classes that may use it, with commas between.
	ClassesAnnotation = Group + "/node-classes"
)

// NodeClass says how machines are launched, and with whose credentials.
type NodeClass struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   NodeClassSpec   `json:"spec,omitzero"`
	Status NodeClassStatus `json:"status,omitzero"`
}

func (c *NodeClass) StatusConditions(opts ...status.ForOption) status.ConditionSet {
	return status.NewReadyConditions().For(c, opts...)
}

func (c *NodeClass) GetConditions() []status.Condition { return c.Status.Conditions }

func (c *NodeClass) SetConditions(conditions []status.Condition) { c.Status.Conditions = conditions }

// Karpenter looks the type up in client-go's global scheme, and panics if it is not there.
func init() {
	version := schema.GroupVersion{Group: Group, Version: "v1"}
	scheme.Scheme.AddKnownTypes(version, &NodeClass{}, &NodeClassList{})
	metav1.AddToGroupVersion(scheme.Scheme, version)
}

type NodeClassSpec struct {
	// Parameters mean something to the provider alone.
	Parameters *runtime.RawExtension `json:"parameters,omitempty"`
	// SecretRef is absent when the provider is to use its own credentials.
	SecretRef *SecretRef `json:"secretRef,omitempty"`
}

type SecretRef struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

type NodeClassStatus struct {
	Conditions []status.Condition `json:"conditions,omitempty"`
	// Account is the one that the class pointed at when it was last found ready.
	Account string `json:"account,omitempty"`
	// MayHaveMachines is set before a launch, and cleared once the class is seen to have neither
	// claims nor machines. While it is clear, nothing is lost if the class cannot be listed.
	MayHaveMachines bool `json:"mayHaveMachines,omitempty"`
}

type NodeClassList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []NodeClass `json:"items"`
}

// ClassName returns the name of the NodeClass that ref points at, or "" for another provider's kind.
func ClassName(ref *karpv1.NodeClassReference) string {
	if ref == nil || ref.Group != Group || ref.Kind != Kind {
		return ""
	}
	return ref.Name
}

func (c *NodeClass) DeepCopy() *NodeClass {
	copied := *c
	c.ObjectMeta.DeepCopyInto(&copied.ObjectMeta)
	copied.Spec.Parameters = c.Spec.Parameters.DeepCopy()
	if c.Spec.SecretRef != nil {
		copied.Spec.SecretRef = new(*c.Spec.SecretRef)
	}
	copied.Status.Conditions = slices.Clone(c.Status.Conditions)
	return &copied
}

func (c *NodeClass) DeepCopyObject() runtime.Object { return c.DeepCopy() }

func (l *NodeClassList) DeepCopyObject() runtime.Object {
	copied := *l
	l.ListMeta.DeepCopyInto(&copied.ListMeta)
	copied.Items = make([]NodeClass, len(l.Items))
	for i := range l.Items {
		copied.Items[i] = *l.Items[i].DeepCopy()
	}
	return &copied
}
