#!/usr/bin/env bash
# Fetches containerd, runc and the CNI plugins for the test node, from the
# distribution's packages. They are unpacked, not installed, so the machine gains
# no service. Where they cannot be had, `make e2e` reports its tests as skipped.
set -euo pipefail

prefix=${WEIR_TOOLS:-$(cd "$(dirname "$0")/.." && pwd)/.tools}/containerd
[[ -d $prefix ]] && exit
[[ $(id -u) == 0 ]] && command -v apt-get >/dev/null || exit 0

mkdir -p "$(dirname "$prefix")"
work=$(mktemp -d "$prefix.XXXXXX")
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{lists/partial,cache,root}
cd "$work"

echo "Fetching containerd, runc and the CNI plugins into $prefix"
apt=(apt-get -qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache" -o APT::Sandbox::User=root)
"${apt[@]}" update
"${apt[@]}" download containerd runc containernetworking-plugins
for package in *.deb; do dpkg-deb --extract "$package" root; done
mv root/usr/sbin/runc root/usr/bin/
mv root/usr "$prefix"
