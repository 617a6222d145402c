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
type outputFormat struct {
	name    string
	choices []string
}

func addOutputFlag(command *cobra.Command, more ...string) *outputFormat {
	format := outputFormat{name: "table", choices: append([]string{"table", "json"}, more...)}
	command.Flags().VarP(&format, "output", "o", strings.Join(format.choices, " or "))
	_ = command.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(format.choices, cobra.ShellCompDirectiveNoFileComp))
	return &format
}

func (f *outputFormat) String() string { return f.name }
func (f *outputFormat) Type() string   { return "format" }

func (f *outputFormat) Set(text string) error {
	if text = strings.ToLower(text); !slices.Contains(f.choices, text) {
		return fmt.Errorf("expected %s", strings.Join(f.choices, " or "))
	}
	f.name = text
	return nil
}

// print writes value as JSON, or else has table write it, with tabs between columns.
func (f *outputFormat) print(out io.Writer, value any, table func(io.Writer)) error {
	if f.name == "json" {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	}
	columns := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	table(columns)
	return columns.Flush()
}
