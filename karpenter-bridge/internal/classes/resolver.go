// Package classes turns a NodeClass into what the provider is sent, its Secret included.
package classes

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"scalewright.dev/karpenter-bridge/internal/api"
	"scalewright.dev/karpenter-bridge/internal/pb"
	"scalewright.dev/karpenter-bridge/internal/remote"
)

// Karpenter asks about drift on every pod event, which is too often to read a Secret each time.
const secretMemory = 3 * time.Second

// Resolver is safe for concurrent use.
type Resolver struct {
	uncached   client.Reader
	clusterUID string
	namespaces []string
	recent     *cache.Expiring
}

// NewResolver needs an uncached reader. The manager's client would list and watch every Secret in
// the cluster, and need the right to.
func NewResolver(uncached client.Reader, clock clock.Clock, clusterUID string, namespaces []string) *Resolver {
	return &Resolver{uncached, clusterUID, namespaces, cache.NewExpiringWithClock(clock)}
}

// Resolve fails with CLASS_NOT_READY when the class names a Secret that it cannot have.
func (r *Resolver) Resolve(ctx context.Context, class *api.NodeClass) (*pb.Class, error) {
	resolved := &pb.Class{ClusterUid: r.clusterUID, Name: class.Name}
	if class.Spec.Parameters != nil {
		resolved.Parameters = string(class.Spec.Parameters.Raw)
	}
	if ref := class.Spec.SecretRef; ref != nil {
		credentials, err := r.credentials(ctx, class.Name, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name})
		if err != nil {
			return nil, err
		}
		resolved.Credentials = credentials
	}
	return resolved, nil
}

// credentials leaves it to the Secret to say who may use it, since a class's author writes the class.
func (r *Resolver) credentials(ctx context.Context, className string, key client.ObjectKey) (*pb.Credentials, error) {
	secret, err := r.secret(ctx, key)
	if err != nil {
		return nil, err
	}
	if allowed, isBound := secret.Annotations[api.ClassesAnnotation]; isBound {
		isThisClass := func(name string) bool { return strings.TrimSpace(name) == className }
		if !slices.ContainsFunc(strings.Split(allowed, ","), isThisClass) {
			return nil, remote.NotReady("SecretNotForClass", "the annotation %s of the Secret %s does not list this class", api.ClassesAnnotation, key)
		}
	}
	return &pb.Credentials{Data: secret.Data, Version: version(secret)}, nil
}

func (r *Resolver) secret(ctx context.Context, key client.ObjectKey) (*corev1.Secret, error) {
	if !slices.Contains(r.namespaces, key.Namespace) {
		return nil, remote.NotReady("SecretNamespaceNotAllowed", "the Secret %s is outside the bridge's --secret-namespaces", key)
	}
	if secret, ok := r.recent.Get(key); ok {
		return secret.(*corev1.Secret), nil
	}
	secret := &corev1.Secret{}
	switch err := r.uncached.Get(ctx, key, secret); {
	case apierrors.IsNotFound(err):
		return nil, remote.NotReady("SecretNotFound", "the Secret %s does not exist", key)
	case apierrors.IsForbidden(err):
		return nil, remote.NotReady("SecretForbidden", "the bridge's service account may not get the Secret %s", key)
	case err != nil:
		return nil, fmt.Errorf("reading the Secret %s, %w", key, err)
	}
	r.recent.Set(key, secret, secretMemory)
	return secret, nil
}

// version may end up in an account's name, which anyone who reads claims can see. With a bare
// hash they could test guesses at a password, so it is keyed with the Secret's UID.
func version(secret *corev1.Secret) string {
	mac := hmac.New(sha256.New, []byte(secret.UID))
	for _, key := range slices.Sorted(maps.Keys(secret.Data)) {
		fmt.Fprintf(mac, "%s=%d:%s", key, len(secret.Data[key]), secret.Data[key])
	}
	return hex.EncodeToString(mac.Sum(nil)[:16])
}
