package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/cobra"

	"github.com/weirscale/weir/scaler/internal/input/promql"
	"github.com/weirscale/weir/scaler/internal/tools/report"
	"github.com/weirscale/weir/shared/settings"
)

// reportQueryTimeout is Prometheus's own default, since a report's queries span days.
const reportQueryTimeout = 2 * time.Minute

type reportFlags struct {
	address, configFile string
	since               model.Duration
	options             report.Options
	output              *outputFormat
}

func newReportCommand() *cobra.Command {
	f := reportFlags{since: model.Duration(7 * 24 * time.Hour)}
	command := &cobra.Command{
		Use:   "report [NAME]",
		Short: "Say how many messages were on time, and what the pods cost",
		Long: `Reads the scaler's metrics from Prometheus, for one autoscaler or all. For a dry
run it gives the figures of the scaler in charge, and simulates Weir beside them.`,
		Example: `  kubectl exec deploy/weir -- weir-scaler report --prometheus http://prometheus:9090
  weir-scaler report orders --since 30d --prometheus http://localhost:9090 -o html > orders.html`,
		Args: cobra.MaximumNArgs(1),
		RunE: f.run,
	}
	flags := command.Flags()
	flags.Var(&f.since, "since", "how far back to look, such as 12h or 30d")
	flags.DurationVar(&f.options.Step, "step", time.Minute, "the finest detail: a multiple of the scrape interval")
	flags.StringVarP(&f.options.Namespace, "namespace", "n", "", "report only on this namespace (default: all)")
	flags.StringVar(&f.address, "prometheus", "", "its `URL` (default: WEIR_PROMETHEUS_URL)")
	flags.StringVar(&f.configFile, "prometheus-config", "", "a `FILE` with its login, in Prometheus's http_config format (default: WEIR_PROMETHEUS_CONFIG_FILE)")
	f.output = addOutputFlag(command, "html")
	return command
}

func (f *reportFlags) run(command *cobra.Command, args []string) error {
	o := f.options
	if o.Step < time.Second || time.Duration(f.since) < 2*o.Step {
		return errors.New("--since and --step: expected a step of at least 1s, and at least two steps")
	}
	for _, o.Name = range args {
		if namespace, name, found := strings.Cut(o.Name, "/"); found {
			o.Namespace, o.Name = namespace, name
		}
	}
	o.To = time.Now().Truncate(time.Second)
	o.From = o.To.Add(-time.Duration(f.since))
	client, err := f.client()
	if err != nil {
		return err
	}
	reports, err := report.Read(command.Context(), client.For(""), o)
	switch {
	case err != nil:
		return err
	case f.output.name == "html":
		return report.WriteHTML(command.OutOrStdout(), reports)
	}
	return f.output.print(command.OutOrStdout(), reports, func(table io.Writer) { report.WriteTable(table, reports) })
}

func (f *reportFlags) client() (_ *promql.Client, err error) {
	address, file := f.address, f.configFile
	// The scaler's login goes only to the scaler's Prometheus.
	if address == "" {
		address, file = os.Getenv(settings.PrometheusURL), cmp.Or(file, os.Getenv(settings.PrometheusConfigFile))
	}
	var transport http.RoundTripper
	if file != "" {
		if transport, err = promql.LoadTransport(file); err != nil {
			return nil, fmt.Errorf("--prometheus-config: %w", err)
		}
	}
	client, err := promql.NewClient(address, transport, func(string) bool { return true })
	if err != nil {
		return nil, fmt.Errorf("--prometheus: %w", err)
	}
	client.Timeout = reportQueryTimeout
	return client, nil
}
