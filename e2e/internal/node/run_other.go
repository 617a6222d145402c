//go:build !linux

package node

import "context"

// Run needs Linux.
func Run(context.Context, Config) (int, error) {
	return 0, &UnsupportedError{"it needs Linux"}
}
