package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
)

// outputFormat is the value of -o.
type outputFormat string

var outputFormats = []string{"table", "json"}

func addOutputFlag(command *cobra.Command) *outputFormat {
	format := outputFormat(outputFormats[0])
	command.Flags().VarP(&format, "output", "o", "table or json")
	_ = command.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(outputFormats, cobra.ShellCompDirectiveNoFileComp))
	return &format
}

func (f *outputFormat) String() string { return string(*f) }
func (f *outputFormat) Type() string   { return "format" }

func (f *outputFormat) Set(text string) error {
	if text = strings.ToLower(text); !slices.Contains(outputFormats, text) {
		return fmt.Errorf("expected %s", strings.Join(outputFormats, " or "))
	}
	*f = outputFormat(text)
	return nil
}

// print writes value as JSON, or else has table write it, with tabs between columns.
func (f *outputFormat) print(out io.Writer, value any, table func(io.Writer)) error {
	if *f == "json" {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	}
	columns := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	table(columns)
	return columns.Flush()
}
