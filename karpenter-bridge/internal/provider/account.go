package provider

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/events"

	"scalewright.dev/karpenter-bridge/internal/api"
	"scalewright.dev/karpenter-bridge/internal/remote"
)

// notFound turns "not in this account" into Karpenter's "gone", if this is the machine's account.
// A class whose Secret now opens another account finds none of its machines, and they still run.
func (p *CloudProvider) notFound(ctx context.Context, claim *karpv1.NodeClaim, searched string, cause error) error {
	if err := p.checkAccount(ctx, claim, searched); err != nil {
		return err
	}
	return cloudprovider.NewNodeClaimNotFoundError(cause)
}

// checkAccount fails unless a search of this account would have found the claim's machine.
func (p *CloudProvider) checkAccount(ctx context.Context, claim *karpv1.NodeClaim, searched string) error {
	if searched == "" {
		return remote.Malformed(nil, errors.New("it does not say which account was searched"))
	}
	recorded, err := p.lastAccount(ctx, claim)
	if err != nil || recorded == searched {
		return err
	}
	err = fmt.Errorf(
		"the machine %s was last seen in the account %q, but the NodeClass %s now points at %q, where it is not. "+
			"Restore the class's credentials, or, if you know that the machine is gone, run: %s",
		claim.Status.ProviderID, recorded, api.ClassName(claim.Spec.NodeClassRef), searched,
		AcceptAccountCommand("nodeclaim", claim.Name, searched),
	)
	p.Recorder.Publish(events.Event{
		InvolvedObject: claim,
		Type:           corev1.EventTypeWarning,
		Reason:         "AccountChanged",
		Message:        err.Error(),
		DedupeValues:   []string{string(claim.UID), searched},
	})
	return err
}

// lastAccount falls back on the class's account for a claim whose provider ID did not come from
// Create. The class is held to that account for as long as it may have machines.
func (p *CloudProvider) lastAccount(ctx context.Context, claim *karpv1.NodeClaim) (string, error) {
	if recorded := claim.Annotations[api.AccountAnnotation]; recorded != "" {
		return recorded, nil
	}
	class, err := readClass(ctx, p.Kube, claim.Spec.NodeClassRef)
	if err != nil {
		return "", err
	}
	return class.Status.Account, nil
}

// AcceptAccountCommand is how an operator says that a claim or a class has nothing in its old account.
func AcceptAccountCommand(resource, name, account string) string {
	return fmt.Sprintf("kubectl annotate --overwrite %s %s %s", resource, name, shellQuote(api.AccountAnnotation+"="+account))
}

func shellQuote(word string) string {
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// recordAccount notes where the claim's machine was just seen. A provider that cannot name its
// account derives a name from the credentials, and that name changes when a token rotates.
func (p *CloudProvider) recordAccount(ctx context.Context, claim *karpv1.NodeClaim, account string) error {
	if account == "" || account == claim.Annotations[api.AccountAnnotation] {
		return nil
	}
	// The patch then holds the UID, which keeps it off a later claim of the same name.
	before, after := &karpv1.NodeClaim{}, &karpv1.NodeClaim{}
	before.Name, after.Name = claim.Name, claim.Name
	after.UID = claim.UID
	after.Annotations = map[string]string{api.AccountAnnotation: account}
	if err := p.Kube.Patch(ctx, after, client.MergeFrom(before)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("recording the account of the NodeClaim %s, %w", claim.Name, err)
	}
	return nil
}
