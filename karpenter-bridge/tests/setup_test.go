package tests

import (
	"bytes"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/yaml"

	"scalewright.dev/karpenter-bridge/internal/api"
	"scalewright.dev/karpenter-bridge/internal/election"
	"scalewright.dev/karpenter-bridge/internal/options"
	"scalewright.dev/karpenter-bridge/internal/pb"
)

func parse(line string) (options.Options, error) { return options.Parse(strings.Fields(line)) }

func TestAFlagOverridesItsEnvironmentTwin(t *testing.T) {
	w := &world{T: t}
	t.Setenv("PROVIDER_ADDRESS", "127.0.0.1:8086")
	t.Setenv("PROVIDER_INSECURE", "true")
	t.Setenv("SECRET_NAMESPACES", "a")
	opts := must(parse("--secret-namespaces b,c --log-level debug"))
	w.equal([]any{opts.Provider.Address, opts.SecretNamespaces, opts.Orphans.Interval}, []any{"127.0.0.1:8086", []string{"b", "c"}, 2 * time.Minute})

	t.Setenv("CLASS_INTERVAL", "soon")
	w.retried(errorOf(parse("")), `"soon" for CLASS_INTERVAL`)
}

func TestABadCommandLineNamesTheCause(t *testing.T) {
	w := &world{T: t}
	const address = "--provider-address 127.0.0.1:8086 "
	const sound = address + "--provider-insecure "
	for line, want := range map[string]string{
		"--provider-insecure":             "--provider-address must be HOST:PORT",
		address:                           "or else --provider-insecure",
		address + "--provider-tls-ca ca":  "give all of",
		sound + "--provider-tls-ca ca":    "contradicts",
		sound + "--provider-timeout 0s":   "--provider-timeout must be positive",
		sound + "--class-interval -1s":    "--class-interval must be positive",
		sound + "--orphan-interval 0s":    "--orphan-interval must be positive",
		sound + "--orphan-grace 0s":       "--orphan-grace must be positive",
		sound + "--orphan-drain-after 0s": "--orphan-drain-after must be positive",
		sound + "--bind-address here":     "bind-address",
		sound + "--bind-address=":         "must be an IP address",
		sound + "--secret-namespaces a,*": "not the name of a namespace",
		sound + "--log-level loud":        "LOG_LEVEL",
		sound + "--kubeconfig file":       "not defined",
		sound + "false":                   `unexpected argument "false"`,
	} {
		w.retried(errorOf(parse(line)), want)
	}
	w.equal(must(parse("--print-crds")).PrintCRDs, true)
}

func TestMetricsAndHealthAreOnLoopbackByDefault(t *testing.T) {
	w := &world{T: t}
	bound := func(address netip.Addr) []string {
		opts := manager.Options{HealthProbeBindAddress: ":8081"}
		opts.Metrics.BindAddress = ":8080"
		w.ok(options.Bind(&opts, address))
		return []string{opts.Metrics.BindAddress, opts.HealthProbeBindAddress}
	}
	w.equal(bound(must(parse("--print-crds")).BindAddress), []string{"127.0.0.1:8080", "127.0.0.1:8081"})
	w.equal(bound(netip.IPv6Loopback()), []string{"[::1]:8080", "[::1]:8081"})
}

func TestThePrintedCRDsAreWhole(t *testing.T) {
	w := &world{T: t}
	var printed bytes.Buffer
	w.ok(api.WriteCRDs(&printed))
	var names []string
	for document := range strings.SplitSeq(printed.String(), "\n---\n") {
		var crd apiextensionsv1.CustomResourceDefinition
		w.ok(yaml.UnmarshalStrict([]byte(document), &crd))
		names = append(names, crd.Name)
	}
	w.equal(names, []string{"nodepools.karpenter.sh", "nodeclaims.karpenter.sh", "nodeoverlays.karpenter.sh", "nodeclasses.scalewright.dev"})
}

func example(name string) []runtime.Object { return objectsIn("../examples/" + name) }

// objectsIn fails on a field that its kind does not have.
func objectsIn(path string) (objects []runtime.Object) {
	decoder := serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()
	for document := range bytes.SplitSeq(must(os.ReadFile(path)), []byte("\n---\n")) {
		objects = append(objects, must(runtime.Decode(decoder, document)))
	}
	return objects
}

func TestTheExamplesFitTogether(t *testing.T) {
	w := newWorld(t)
	tenant := example("nodeclass.yaml")
	class, secret, pool := tenant[0].(*api.NodeClass), tenant[1].(*corev1.Secret), example("nodepool.yaml")[0].(*karpv1.NodePool)
	// The real API server does this.
	secret.Data = map[string][]byte{"token": []byte(secret.StringData["token"])}
	w.ok(w.kube.Create(ctx, secret))
	w.ok(w.kube.Create(ctx, class))
	w.ok(pool.RuntimeValidate(ctx))

	w.expectReady(class.Name, "True", "Ready", "")
	w.equal(len(must(w.cloud.GetInstanceTypes(ctx, pool))), 2)
	sent := w.stub.received("GetCatalog")[0].(*pb.GetCatalogRequest).Class
	w.equal(sent.Parameters, `{"image":"ubuntu-24-04-x64"}`)
	w.equal(sent.Credentials.Data, secret.Data)

	rights := example("rbac.yaml")[6].(*rbacv1.Role)
	w.equal([]string{rights.Namespace, rights.Rules[0].ResourceNames[0]}, []string{secret.Namespace, secret.Name})
	lease := example("rbac.yaml")[2].(*rbacv1.Role)
	w.equal(lease.Namespace+"/"+lease.Rules[1].ResourceNames[0], election.ClusterLease.String())
}
