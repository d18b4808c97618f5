// Package options adds the bridge's flags to Karpenter's.
package options

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	core "sigs.k8s.io/karpenter/pkg/operator/options"

	"scalewright.dev/karpenter-bridge/internal/orphans"
	"scalewright.dev/karpenter-bridge/internal/remote"
)

// Karpenter parses the command line again, and panics on a flag that it has not been told of.
func init() {
	core.Injectables = append(core.Injectables, &injectable{})
}

// Options are the bridge's own settings.
type Options struct {
	Provider         remote.Config
	SecretNamespaces []string
	ClassInterval    time.Duration
	Orphans          orphans.Timing
	BindAddress      netip.Addr
	PrintCRDs        bool
}

// Parse reads the environment, then args. It checks Karpenter's flags too, so that a mistake in
// one is a message and not a panic.
func Parse(args []string) (Options, error) {
	var opts Options
	flags := &core.FlagSet{FlagSet: flag.NewFlagSet("karpenter-bridge", flag.ContinueOnError)}
	flags.SetOutput(io.Discard)
	opts.addFlags(flags.FlagSet)
	if err := readEnvironment(flags.FlagSet); err != nil {
		return opts, err
	}
	flags.Usage = func() {}
	var karpenter core.Options
	karpenter.AddFlags(flags)
	if errors.Is(flags.Parse(args), flag.ErrHelp) {
		flags.SetOutput(os.Stdout)
		flags.PrintDefaults()
		os.Exit(0)
	}
	if err := karpenter.Parse(flags, args...); err != nil {
		return opts, err
	}
	if flags.NArg() > 0 {
		return opts, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	if opts.PrintCRDs {
		return opts, nil
	}
	return opts, opts.validate()
}

// ANCHOR: flags
func (o *Options) addFlags(flags *flag.FlagSet) {
	p := &o.Provider
	flags.StringVar(&p.Address, "provider-address", "", "The provider's HOST:PORT.")
	flags.BoolVar(&p.Insecure, "provider-insecure", false, "Use no TLS. Secrets then go to a loopback address only.")
	flags.StringVar(&p.CertFile, "provider-tls-cert", "", "The PEM file of the bridge's client certificate.")
	flags.StringVar(&p.KeyFile, "provider-tls-key", "", "The PEM file of that certificate's key.")
	flags.StringVar(&p.CAFile, "provider-tls-ca", "", "The PEM file of the roots that sign the provider's certificate.")
	flags.StringVar(&p.ServerName, "provider-server-name", "", "The name in the provider's certificate, if not HOST.")
	flags.DurationVar(&p.Timeout, "provider-timeout", 30*time.Second, "The deadline of each call to the provider.")
	flags.Func("secret-namespaces", "The namespaces, with commas between, whose Secrets a NodeClass may name.", o.setSecretNamespaces)
	flags.DurationVar(&o.ClassInterval, "class-interval", time.Minute, "How often each NodeClass is validated again.")
	flags.DurationVar(&o.Orphans.Interval, "orphan-interval", 2*time.Minute, "How often the bridge looks for machines without a NodeClaim.")
	flags.DurationVar(&o.Orphans.Grace, "orphan-grace", 10*time.Minute, "How long this process watches such a machine before it acts.")
	flags.DurationVar(&o.Orphans.DrainAfter, "orphan-drain-after", time.Hour, "How long such a machine's Node is left undrained.")
	flags.TextVar(&o.BindAddress, "bind-address", netip.MustParseAddr("127.0.0.1"), "The IP address of the metrics and health ports.")
	flags.BoolVar(&o.PrintCRDs, "print-crds", false, "Print the CRDs that the bridge needs, and exit.")
}

// ANCHOR_END: flags

// readEnvironment gives each flag a twin: PROVIDER_ADDRESS for --provider-address.
func readEnvironment(flags *flag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(f *flag.Flag) {
		name := strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		f.Usage += " Or set " + name + "."
		if value := os.Getenv(name); value != "" {
			if err := f.Value.Set(value); err != nil {
				errs = append(errs, fmt.Errorf("invalid value %q for %s: %w", value, name, err))
			}
		}
	})
	return errors.Join(errs...)
}

func (o *Options) setSecretNamespaces(list string) error {
	o.SecretNamespaces = nil
	for name := range strings.SplitSeq(list, ",") {
		if name = strings.TrimSpace(name); name == "" {
			continue
		}
		if len(validation.IsDNS1123Label(name)) > 0 {
			return fmt.Errorf("%q is not the name of a namespace", name)
		}
		o.SecretNamespaces = append(o.SecretNamespaces, name)
	}
	return nil
}

func (o *Options) validate() error {
	p := o.Provider
	if host, port, err := net.SplitHostPort(p.Address); err != nil || host == "" || port == "" {
		return fmt.Errorf("--provider-address must be HOST:PORT, not %q", p.Address)
	}
	switch {
	case p.Insecure && p.CertFile+p.KeyFile+p.CAFile+p.ServerName != "":
		return errors.New("--provider-insecure contradicts the TLS flags: give one or the other")
	case !p.Insecure && (p.CertFile == "" || p.KeyFile == "" || p.CAFile == ""):
		return errors.New("give all of --provider-tls-cert, --provider-tls-key and --provider-tls-ca, or else --provider-insecure")
	case p.Timeout <= 0:
		return errors.New("--provider-timeout must be positive")
	case o.ClassInterval <= 0:
		return errors.New("--class-interval must be positive")
	case o.Orphans.Interval <= 0:
		return errors.New("--orphan-interval must be positive")
	case o.Orphans.Grace <= 0:
		return errors.New("--orphan-grace must be positive")
	case o.Orphans.DrainAfter <= 0:
		return errors.New("--orphan-drain-after must be positive")
	case !o.BindAddress.IsValid():
		return errors.New("--bind-address must be an IP address")
	}
	return nil
}

// Bind moves a manager's metrics and health ports to one address.
func Bind(opts *manager.Options, address netip.Addr) error {
	for _, listen := range []*string{&opts.Metrics.BindAddress, &opts.HealthProbeBindAddress} {
		_, port, err := net.SplitHostPort(*listen)
		if err != nil {
			return fmt.Errorf("applying --bind-address, %w", err)
		}
		*listen = net.JoinHostPort(address.String(), port)
	}
	return nil
}

// injectable only makes the flags known to Karpenter. Their values come from Parse.
type injectable struct{}

func (*injectable) AddFlags(flags *core.FlagSet)                  { new(Options).addFlags(flags.FlagSet) }
func (*injectable) Parse(*core.FlagSet, ...string) error          { return nil }
func (*injectable) ToContext(ctx context.Context) context.Context { return ctx }
