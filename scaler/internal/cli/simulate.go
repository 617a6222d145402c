package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/scaler/internal/tools/importer"
	"github.com/weirscale/weir/scaler/internal/tools/simulate"
	"github.com/weirscale/weir/scaler/internal/tools/simulate/trace"
)

type simulateFlags struct {
	shape    string
	format   trace.Format
	from, to time.Duration
	factor   float64

	specFile, kedaFile       string
	minReplicas, maxReplicas int32
	concurrency              int32
	slots                    int
	start                    string

	scenario simulate.Scenario
	options  simulate.Options
	output   *outputFormat
	plot     string
}

func newSimulateCommand() *cobra.Command {
	var f simulateFlags
	cmd := &cobra.Command{
		Use:   "simulate [TRACE]",
		Short: "Play a trace of arrivals against both rules and a model of KEDA",
		Long: `Plays arrivals against modelled workers, scaled by the same function that the
controller uses, and reports waits and cost. The trace is a CSV file of times
and counts, the JSON of a Prometheus range query, the output of explain
--observations ("-" for standard input), or a built-in --shape.`,
		Example: `  weir-scaler simulate --shape spike --job-time 5s --pod-start 15s --target-wait 30s
  weir-scaler simulate arrivals.csv --spec autoscaler.yaml --job-time 2s --plot run.svg`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return untilInterrupted(cmd.Context(), func() error { return f.run(cmd, args) })
		},
	}
	flags, workload, readings := cmd.Flags(), &f.scenario.Workload, &f.scenario.Readings
	flags.SortFlags = false
	flags.StringVar(&f.shape, "shape", "", "a built-in trace: "+strings.Join(trace.Shapes(), ", "))
	flags.StringVar(&f.format.Time, "time-column", "", "the header of the times, where it is not plain")
	flags.StringVar(&f.format.Count, "count-column", "", `the header of the counts, or "none" for one message a row`)
	flags.DurationVar(&f.format.Unit, "time-unit", 0, "what a plain number of time counts, such as 1m")
	flags.DurationVar(&f.format.Interval, "interval", 0, "how long a row lasts, where the times do not show it")
	flags.StringVar((*string)(&f.format.Values), "values", "", "what the numbers are: counts, per-second, per-minute or totals")
	flags.DurationVar(&f.from, "from", 0, "leave out the trace before this time")
	flags.DurationVar(&f.to, "to", 0, "leave out the trace from this time on")
	flags.Float64Var(&f.factor, "factor", 1, "multiply the arrivals by this")

	flags.StringVar(&f.specFile, "spec", "", "a QueueAutoscaler or its spec, as YAML; the next five flags override it")
	flags.DurationVar(&f.scenario.Target, "target-wait", 30*time.Second, "the longest wait that is on time")
	flags.Int32Var(&f.minReplicas, "min-replicas", 0, "the lowest size")
	flags.Int32Var(&f.maxReplicas, "max-replicas", 200, "the highest size")
	flags.Int32Var(&f.concurrency, "concurrency", 1, "jobs that one pod runs at once")
	flags.Int32Var(&f.options.PerWorker, "messages-per-worker", 5, "the backlog rule's target")
	flags.StringVar(&f.start, "start", "2024-01-01T00:00:00Z", "when the run begins, for the spec's schedules")

	flags.DurationVar(&workload.Job, "job-time", 5*time.Second, "the mean time of a job")
	flags.Float64Var(&workload.Sigma, "job-sigma", 0.5, "the spread of the log-normal job times")
	flags.DurationVar(&workload.PodStart, "pod-start", 15*time.Second, "the time from ordering a pod until it works")
	flags.IntVar(&workload.Prefetch, "prefetch", 0, "messages that a pod holds, running ones included")
	flags.IntVar(&f.slots, "slots", 0, "jobs that one pod runs at once, without telling Weir")
	flags.BoolVar(&workload.AcksEarly, "acks-early", false, "acknowledge as a job starts; --prefetch then leaves out the running ones")
	flags.IntVar(&workload.Parked, "parked", 0, "messages that stay in flight throughout")
	flags.IntVar(&workload.MaxConsumers, "max-consumers", 0, "pods that the queue feeds")
	flags.IntVar(&workload.MaxLength, "max-length", 0, "ready messages past which the oldest are dropped")
	flags.DurationVar(&workload.NodeStart, "node-start", 0, "the start time of a pod past the peak of 2 to 10 minutes ago")
	flags.DurationVar(&workload.Boot, "boot", 0, "how long a pod is ready before it consumes")
	flags.Float64Var(&workload.Tail, "job-tail", 0, "draw job times from a Pareto distribution of this shape")
	flags.Float64Var(&workload.Drift, "job-drift", 0, "the factor by which the job time swings either way in 40 minutes")
	flags.IntVar(&f.scenario.Bursts.Messages, "burst", 0, "more messages that come at once, again and again")
	flags.DurationVar(&f.scenario.Bursts.Every, "burst-every", 15*time.Minute, "the time between those")
	flags.DurationVar(&workload.ShiftAt, "shift-at", 0, "when the job time changes")
	flags.Float64Var(&workload.ShiftBy, "shift-by", 10, "the factor by which it changes")
	flags.IntVar(&workload.Bottleneck, "bottleneck", 0, "jobs at once beyond which throughput stops rising")

	flags.DurationVar(&readings.Poll, "poll", time.Second, "the time between readings")
	flags.BoolVar(&readings.Uneven, "uneven", false, "vary the time between readings at random")
	flags.DurationVar(&readings.Age, "reading-age", 0, "how old a reading is when it is taken")
	flags.DurationVar(&readings.ResetEvery, "reset-every", 0, "how often the counters go back to zero")
	flags.StringVar((*string)(&readings.Throughput), "throughput", string(simulate.Counters), "what the broker tells: counters, late-rates (SQS) or none")

	flags.Uint64Var(&f.scenario.Seed, "seed", 1, "the seed of arrival times, job times and shapes")
	flags.StringVar(&f.kedaFile, "keda", "", "also model the ScaledObject in this file")
	flags.BoolVar(&f.options.TuneKEDA, "tune-keda", false, "also search for KEDA's best settings, with hindsight")
	f.output = addOutputFlag(cmd)
	flags.StringVar(&f.plot, "plot", "", "write an SVG plot to this file")
	return cmd
}

func (f *simulateFlags) run(cmd *cobra.Command, args []string) error {
	if err := errors.Join(f.check(args), f.loadSpec(cmd), f.loadKEDA(cmd)); err != nil {
		return err
	}
	arrivals, err := f.loadTrace(cmd, args)
	if err != nil {
		return err
	}
	if f.scenario.Arrivals, err = arrivals.Window(f.from, f.to).Arrivals(f.factor, f.scenario.Seed); err != nil {
		return err
	}
	if err := f.scenario.AddBursts(); err != nil {
		return err
	}
	comparison, err := simulate.Compare(f.scenario, f.options)
	if err != nil {
		return err
	}
	err = f.output.print(cmd.OutOrStdout(), comparison, comparison.WriteTable)
	if err != nil || f.plot == "" {
		return err
	}
	var svg bytes.Buffer
	if err := comparison.WritePlot(&svg); err != nil {
		return err
	}
	return os.WriteFile(f.plot, svg.Bytes(), 0o644)
}

func (f *simulateFlags) check(args []string) error {
	var mistakes []error
	require := func(ok bool, complaint string) {
		if !ok {
			mistakes = append(mistakes, errors.New(complaint))
		}
	}
	w, r := f.scenario.Workload, f.scenario.Readings
	require((f.shape == "") != (len(args) == 0), "give either a trace file or --shape ("+strings.Join(trace.Shapes(), ", ")+")")
	if plot, err := os.Stat(f.plot); err == nil {
		for _, name := range append([]string{f.specFile, f.kedaFile}, args...) {
			input, err := os.Stat(name)
			require(err != nil || !os.SameFile(plot, input), "--plot: would overwrite "+name)
		}
	}
	require(f.from >= 0 && (f.to == 0 || f.to > f.from), "--from and --to: expected 0 <= from < to")
	require(min(f.format.Unit, f.format.Interval) >= 0, "--time-unit and --interval cannot be negative")
	require(slices.Contains([]trace.Meaning{"", trace.Counts, trace.PerSecond, trace.PerMinute, trace.Totals}, f.format.Values),
		"--values: expected counts, per-second, per-minute or totals")
	require(f.factor > 0, "--factor: expected a number above zero")
	require(w.Job > 0, "--job-time: expected a duration above zero")
	require(w.Sigma >= 0 && w.Sigma <= 3, "--job-sigma: expected a number from 0 to 3")
	require(w.ShiftBy >= 1e-6 && w.ShiftBy <= 1e6, "--shift-by: expected a number from 0.000001 to 1000000")
	require(min(w.PodStart, w.ShiftAt, r.Age, r.ResetEvery) >= 0, "--pod-start, --shift-at, --reading-age and --reset-every cannot be negative")
	require(min(w.Prefetch, w.Bottleneck) >= 0, "--prefetch and --bottleneck cannot be negative")
	require(min(f.slots, w.Parked, w.MaxConsumers, w.MaxLength, f.scenario.Bursts.Messages) >= 0 && min(w.NodeStart, w.Boot) >= 0,
		"--slots, --parked, --max-consumers, --max-length, --burst, --node-start and --boot cannot be negative")
	require(max(f.slots, w.Parked) <= 1e6, "--slots and --parked: expected at most 1000000")
	require(w.Tail == 0 || w.Tail > 1, "--job-tail: expected a number above 1")
	require(w.Drift == 0 || w.Drift >= 1 && w.Drift <= 1000, "--job-drift: expected a number from 1 to 1000")
	require(f.scenario.Bursts.Every >= time.Second, "--burst-every: expected at least 1s")
	require(r.Poll >= time.Second, "--poll: expected at least 1s")
	require(slices.Contains([]simulate.Throughput{simulate.Counters, simulate.LateRates, simulate.NoThroughput}, r.Throughput),
		"--throughput: expected counters, late-rates or none")
	var err error
	f.options.Start, err = time.Parse(time.RFC3339, f.start)
	require(err == nil, "--start: expected a time such as 2024-01-01T08:00:00Z")
	return errors.Join(mistakes...)
}

// loadSpec reads the spec, if there is one, and lays the flags over it.
func (f *simulateFlags) loadSpec(cmd *cobra.Command) error {
	spec := &f.options.Spec
	if f.specFile != "" {
		var err error
		if *spec, err = readInput(cmd, f.specFile, simulate.ReadSpec); err != nil {
			return err
		}
	}
	given := func(flag string) bool { return f.specFile == "" || cmd.Flags().Changed(flag) }
	if given("min-replicas") {
		spec.MinReplicas = f.minReplicas
	}
	if given("max-replicas") {
		spec.MaxReplicas = f.maxReplicas
	}
	if given("concurrency") {
		spec.Concurrency = &f.concurrency
	}
	if given("target-wait") && spec.TargetMessagesPerWorker == nil {
		spec.TargetWait = v1alpha1.NewDuration(f.scenario.Target)
	}
	if cmd.Flags().Changed("messages-per-worker") && spec.TargetMessagesPerWorker != nil {
		spec.TargetMessagesPerWorker = &f.options.PerWorker
	}
	p, err := policy.New(*spec)
	f.scenario.Target = cmp.Or(p.TargetWait(), f.scenario.Target)
	f.scenario.Workload.Concurrency = cmp.Or(f.slots, int(p.Concurrency()))
	return err
}

func (f *simulateFlags) loadKEDA(cmd *cobra.Command) (err error) {
	if f.kedaFile == "" {
		return nil
	}
	f.options.OwnKEDA, err = readInput(cmd, f.kedaFile, func(r io.Reader) (*simulate.KEDA, error) {
		objects, err := importer.Read(r)
		if err != nil {
			return nil, err
		}
		model, leftOut, err := importer.Model(objects)
		if len(leftOut) > 0 {
			cmd.PrintErrf("The model of your ScaledObject leaves out %s.\n", strings.Join(leftOut, ", "))
		}
		return &model, err
	})
	return err
}

func (f *simulateFlags) loadTrace(cmd *cobra.Command, args []string) (trace.Trace, error) {
	if f.shape == "" {
		return readInput(cmd, args[0], func(r io.Reader) (trace.Trace, error) {
			arrivals, how, err := trace.Read(r, f.format)
			if err == nil {
				cmd.PrintErrf("Read %s.\n", how)
			}
			return arrivals, err
		})
	}
	shape, ok := trace.Shape(f.shape, f.scenario.Seed)
	if !ok {
		return nil, fmt.Errorf("--shape: expected one of %s", strings.Join(trace.Shapes(), ", "))
	}
	return shape, nil
}

// readInput parses a file, or standard input for "-", and names it in any error.
func readInput[T any](cmd *cobra.Command, name string, parse func(io.Reader) (T, error)) (parsed T, err error) {
	input := cmd.InOrStdin()
	if name == "-" {
		name = "standard input"
	} else {
		file, err := os.Open(name)
		if err != nil {
			return parsed, err
		}
		defer file.Close()
		input = file
	}
	if parsed, err = parse(input); err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return parsed, err
}
