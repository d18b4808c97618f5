// Command cluster-api-controllers installs Cluster API in a throw-away control plane, and runs the
// controllers and webhooks that scaling depends on. Cluster API's own program cannot be used,
// because its webhook server listens on every address of the machine.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"path/filepath"
	"reflect"
	goruntime "runtime"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	//lint:ignore SA1019 The API server still serves this version, and asks the webhook to convert it.
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/cluster-api/core/reconcilers/cluster"
	"sigs.k8s.io/cluster-api/core/reconcilers/machine"
	"sigs.k8s.io/cluster-api/core/reconcilers/machinedeployment"
	"sigs.k8s.io/cluster-api/core/reconcilers/machinepool"
	"sigs.k8s.io/cluster-api/core/reconcilers/machineset"
	"sigs.k8s.io/cluster-api/core/setup"
	"sigs.k8s.io/cluster-api/core/webhooks/admission"
	"sigs.k8s.io/cluster-api/core/webhooks/conversion"
	"sigs.k8s.io/cluster-api/util/index"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

const (
	name     = "cluster-api-controllers"
	loopback = "127.0.0.1"
	qps      = 100

	// Generous, because the tests share a busy machine.
	patience              = 5 * time.Minute
	longestWebhookSeconds = int32(30)
)

func main() {
	// controller-runtime defines --kubeconfig. Nothing else is tried, so that this program can never
	// install itself in whichever cluster kubectl last used.
	flag.Parse()
	kubeconfig := flag.Lookup("kubeconfig").Value.String()
	if kubeconfig == "" {
		log.Fatal("pass --kubeconfig, with the file of a throw-away control plane")
	}
	ctrl.SetLogger(klog.Background())
	if err := run(ctrl.SetupSignalHandler(), kubeconfig); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, kubeconfig string) error {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	config.QPS, config.Burst = qps, qps
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme,
		clusterv1beta1.AddToScheme, clusterv1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return err
	}
	serving, err := install(config)
	if err != nil {
		return fmt.Errorf("installing Cluster API: %w", err)
	}
	manager, err := ctrl.NewManager(config, ctrl.Options{
		Scheme:        scheme,
		Cache:         setup.ManagerCacheOptions(scheme, name, "", 10*time.Minute),
		Client:        setup.ManagerClientOptions(),
		Metrics:       metricsserver.Options{BindAddress: "0"},
		WebhookServer: webhook.NewServer(serving),
	})
	if err != nil {
		return err
	}
	if err := errors.Join(addControllers(ctx, manager), addWebhooks(manager)); err != nil {
		return err
	}
	return manager.Start(ctx)
}

// install creates Cluster API's own CRDs and webhook configurations, and says how to serve them.
func install(config *rest.Config) (webhook.Options, error) {
	var crds []string
	for _, plural := range []string{"clusters", "machinedeployments", "machinesets", "machinepools", "machines", "machinedrainrules"} {
		crds = append(crds, manifest("crd/bases/cluster.x-k8s.io_"+plural+".yaml"))
	}
	hooks := envtest.WebhookInstallOptions{
		Paths:            []string{manifest("webhook/manifests.yaml")},
		LocalServingHost: loopback,
		MaxTime:          patience,
		// Cluster API registers its converters with the webhooks, and not in the scheme.
		IgnoreSchemeConvertible: true,
	}
	if err := hooks.PrepWithoutInstalling(); err != nil {
		return webhook.Options{}, err
	}
	for _, configuration := range hooks.MutatingWebhooks {
		for i := range configuration.Webhooks {
			configuration.Webhooks[i].TimeoutSeconds = new(longestWebhookSeconds)
		}
	}
	for _, configuration := range hooks.ValidatingWebhooks {
		for i := range configuration.Webhooks {
			configuration.Webhooks[i].TimeoutSeconds = new(longestWebhookSeconds)
		}
	}
	options := envtest.CRDInstallOptions{Paths: crds, ErrorIfPathMissing: true, MaxTime: patience, WebhookOptions: hooks}
	if _, err := envtest.InstallCRDs(config, options); err != nil {
		return webhook.Options{}, err
	}
	err := hooks.Install(config)
	return webhook.Options{Host: loopback, Port: hooks.LocalServingPort, CertDir: hooks.LocalServingCertDir}, err
}

// manifest finds a file in the module cache, beside the source that this program was compiled from.
func manifest(path string) string {
	entry := reflect.ValueOf(setup.ManagerClientOptions).Pointer()
	source, _ := goruntime.FuncForPC(entry).FileLine(entry)
	return filepath.Join(filepath.Dir(source), "../config", path)
}

func addControllers(ctx context.Context, manager ctrl.Manager) error {
	if err := index.AddDefaultIndexes(ctx, manager); err != nil {
		return err
	}
	client, reader := manager.GetClient(), manager.GetAPIReader()
	options := controller.Options{MaxConcurrentReconciles: 10, CacheSyncTimeout: patience}
	workloads, err := clustercache.SetupWithManager(ctx, manager, clustercache.Options{
		SecretClient: reader,
		Cache:        setup.ClusterCacheCacheOptions(),
		Client:       setup.ClusterCacheClientOptions(name, qps, qps),
	}, options)
	if err != nil {
		return err
	}
	for _, reconciler := range []interface {
		SetupWithManager(context.Context, ctrl.Manager, controller.Options) error
	}{
		&cluster.Reconciler{Client: client, APIReader: reader, ClusterCache: workloads, RemoteConnectionGracePeriod: patience},
		&machinedeployment.Reconciler{Client: client, APIReader: reader},
		&machineset.Reconciler{Client: client, APIReader: reader, ClusterCache: workloads},
		&machinepool.Reconciler{Client: client, APIReader: reader, ClusterCache: workloads},
		&machine.Reconciler{Client: client, APIReader: reader, ClusterCache: workloads, RemoteConditionsGracePeriod: patience},
	} {
		if err := reconciler.SetupWithManager(ctx, manager, options); err != nil {
			return err
		}
	}
	return nil
}

func addWebhooks(manager ctrl.Manager) error {
	// A reference has a version only in v1beta1. Cluster API's own way to find it is not exported.
	conversion.SetAPIVersionGetter(func(_ context.Context, kind schema.GroupKind) (string, error) {
		mapping, err := manager.GetRESTMapper().RESTMapping(kind)
		if err != nil {
			return "", err
		}
		return mapping.GroupVersionKind.GroupVersion().String(), nil
	})
	return errors.Join(
		(&admission.Cluster{Client: manager.GetClient()}).SetupWebhookWithManager(manager),
		(&admission.MachineDeployment{}).SetupWebhookWithManager(manager),
		(&admission.MachineSet{}).SetupWebhookWithManager(manager),
		(&admission.MachinePool{}).SetupWebhookWithManager(manager),
		(&admission.Machine{}).SetupWebhookWithManager(manager),
	)
}
