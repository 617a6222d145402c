// Package buildinfo tells which version of Weir is running.
package buildinfo

import "runtime/debug"

// Version is the release. A build sets it with
//
//	-ldflags "-X github.com/weirscale/weir/shared/buildinfo.Version=v1.2.3"
//
// and without that it is what the Go toolchain recorded, or "dev".
var Version string

func init() {
	if Version == "" {
		info, _ := debug.ReadBuildInfo()
		Version = recorded(info)
	}
}

func recorded(info *debug.BuildInfo) string {
	if info == nil {
		return "dev"
	}
	if version := info.Main.Version; version != "" && version != "(devel)" {
		return version
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" && len(setting.Value) >= 12 {
			return "dev-" + setting.Value[:12]
		}
	}
	return "dev"
}
