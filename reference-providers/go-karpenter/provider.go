package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/awslabs/operatorpkg/status"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
)

// Provider implements Karpenter's CloudProvider. What it keeps in memory may be lost at any time.
type Provider struct {
	connect  Connect
	cluster  string
	kube     client.Client
	uncached client.Reader

	catalogs   *cache.Expiring // []Type, by project
	soldOut    *cache.Expiring // by stock
	unanswered *cache.Expiring // the error of a create whose outcome is unknown, by claim UID
}

func NewProvider(connect Connect, cluster string, kube client.Client, uncached client.Reader) *Provider {
	return &Provider{connect, cluster, kube, uncached, cache.NewExpiring(), cache.NewExpiring(), cache.NewExpiring()}
}

func (p *Provider) Name() string { return "go-karpenter" }

// GetSupportedNodeClasses returns a new object each time, because the core decodes into it.
func (p *Provider) GetSupportedNodeClasses() []status.Object { return []status.Object{&NodeClass{}} }

// RepairPolicies applies with the feature gate NodeRepair. The core wants exactly one policy with no
// ReasonRegex, and that one must replace the node.
func (p *Provider) RepairPolicies() []cloudprovider.RepairPolicy {
	unready := cloudprovider.RepairPolicy{
		ConditionType:      corev1.NodeReady,
		ConditionStatus:    corev1.ConditionFalse,
		TolerationDuration: 30 * time.Minute,
		Action:             cloudprovider.ReplaceNode,
	}
	silent := unready
	silent.ConditionStatus, silent.ReasonRegex = corev1.ConditionUnknown, ".*"
	return []cloudprovider.RepairPolicy{unready, silent}
}

// Reboot is called only for a repair policy whose action is RebootNode, and there is none above.
func (p *Provider) Reboot(context.Context, *karpv1.NodeClaim, string) error {
	return cloudprovider.NewNodeRebootNotImplementedError()
}

// ANCHOR: drift
func (p *Provider) IsDrifted(ctx context.Context, claim *karpv1.NodeClaim) (cloudprovider.DriftReason, error) {
	class, err := p.class(ctx, claim.Spec.NodeClassRef)
	if err != nil {
		return "", err
	}
	// Without the annotation nothing is known, and that is no reason to replace a node.
	if hash, ok := claim.Annotations[HashAnnotation]; ok && hash != class.Spec.Settings.Hash() {
		return "NodeClassDrifted", nil
	}
	return "", nil
}

// ANCHOR_END: drift

func (p *Provider) class(ctx context.Context, ref *karpv1.NodeClassReference) (*NodeClass, error) {
	if ref == nil || ref.Group != Group {
		return nil, errors.New("nodeClassRef does not name a NodeClass of " + Group)
	}
	var class NodeClass
	err := p.kube.Get(ctx, client.ObjectKey{Name: ref.Name}, &class)
	if apierrors.IsNotFound(err) {
		err = fmt.Errorf("%w: %w", ErrRefused, err)
	}
	return &class, err
}

// usedClasses leaves out the classes that were never ready, so a typo in a new one harms no other.
func (p *Provider) usedClasses(ctx context.Context) ([]NodeClass, error) {
	var classes NodeClassList
	err := p.kube.List(ctx, &classes)
	isUnused := func(class NodeClass) bool { return !slices.Contains(class.Finalizers, Finalizer) }
	return slices.DeleteFunc(classes.Items, isUnused), err
}

// account is the cloud as one class sees it.
type account struct {
	Cloud
	userData []byte
}

// ANCHOR: secret
// open reads the Secret every time, so a rotated token applies at once.
func (p *Provider) open(ctx context.Context, class *NodeClass) (account, error) {
	key := client.ObjectKey{Namespace: class.Spec.SecretRef.Namespace, Name: class.Spec.SecretRef.Name}
	var secret corev1.Secret
	err := p.uncached.Get(ctx, key, &secret)
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return account{}, fmt.Errorf("%w: %w", ErrRefused, err)
	} else if err != nil {
		return account{}, err
	}
	token := strings.TrimSpace(string(secret.Data["token"]))
	if token == "" {
		return account{}, fmt.Errorf("%w: the Secret %s has no key \"token\"", ErrRefused, key)
	}
	return account{p.connect(class.Spec.Project, token), secret.Data["userData"]}, nil
}

// ANCHOR_END: secret
