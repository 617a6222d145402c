// Command weir-scaler sizes Kubernetes workloads by the queues that they consume.
package main

import (
	"os"

	"github.com/weirscale/weir/scaler/internal/cli"
)

func main() { os.Exit(cli.Main()) }
