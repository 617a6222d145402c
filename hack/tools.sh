#!/usr/bin/env bash
# Installs the pinned tools that are not on PATH into $WEIR_TOOLS (default .tools).
#
#   hack/tools.sh [GROUP...]
#
# A server that cannot be installed is reported and is no error: its tests skip,
# or fail where CI=true.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
tools=${WEIR_TOOLS:-$root/.tools}

kubernetes_version=1.34.3
golangci_lint_version=2.12.2
controller_gen_version=v0.22.0
setup_envtest_version=v0.25.3
govulncheck_version=v1.10.0

# installed PROGRAM prints where PROGRAM is under $tools.
installed() {
  local path
  for path in "$tools/bin/$1" "$tools"/*/bin/"$1"; do
    if [[ -x $path ]]; then
      echo "$path"
      return
    fi
  done
  return 1
}

# have PROGRAM... succeeds if the lab would find them all.
have() {
  local program
  for program; do
    command -v "$program" >/dev/null || installed "$program" >/dev/null || return 1
  done
}

# have_version PROGRAM VERSION is for tools whose output depends on their version.
have_version() {
  local path
  path=$(installed "$1" || command -v "$1") && [[ $("$path" --version 2>&1) == *"$2"* ]]
}

# from_conda PREFIX PACKAGE...
from_conda() {
  local prefix=$tools/$1 manager
  shift
  for manager in micromamba mamba conda; do
    command -v "$manager" >/dev/null || continue
    echo "Installing $* with $manager"
    rm -rf "$prefix"
    "$manager" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >/dev/null && return
    rm -rf "$prefix"
  done
  return 1
}

# from_debian PACKAGE... unpacks the distribution's packages, which needs no root.
from_debian() (
  command -v apt-get >/dev/null || exit
  echo "Unpacking $1 from the distribution's packages"
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  mkdir -p "$work"/{lists/partial,cache}
  apt=(apt-get -qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache" -o "APT::Sandbox::User=$(id -un)")
  cd "$work" && "${apt[@]}" update && "${apt[@]}" download "$@" || exit
  for package in *.deb; do dpkg-deb --extract "$package" root || exit; done
  rm -rf "${tools:?}/$1" && mv root/usr "$tools/$1"
)

from_go() {
  echo "Building $1"
  CGO_ENABLED=0 GOBIN=$tools/bin GOWORK=off go install -trimpath "$1"
}

from_envtest() {
  local assets
  from_go "sigs.k8s.io/controller-runtime/tools/setup-envtest@$setup_envtest_version" &&
    assets=$("$tools/bin/setup-envtest" use "${kubernetes_version%.*}.x" --bin-dir "$tools/envtest" --print path) &&
    ln -sf "$assets"/* "$tools/bin/"
}

unavailable() {
  echo "Could not install $1, so what needs it is skipped. Put it on PATH, or install micromamba and run \`make tools\`." >&2
}

# server PREFIX "PROGRAM..." PACKAGE...
server() {
  local prefix=$1 programs
  read -ra programs <<<"$2"
  shift 2
  have "${programs[@]}" || from_conda "$prefix" "$@" || unavailable "${programs[*]}"
}

install() {
  case $1 in
  kubernetes)
    have etcd kube-apiserver kubectl ||
      from_conda kubernetes kubernetes-{server,client,node}="$kubernetes_version" etcd=3.4.16 ||
      from_envtest ||
      unavailable "etcd kube-apiserver kubectl"
    ;;
  rabbitmq) server rabbitmq "rabbitmq-server epmd" rabbitmq-server=4.2.5 ;;
  moto) server moto moto_server moto=5.1.22 flask flask-cors ;;
  prometheus)
    # conda-forge's package has no promtool, so the distribution's comes first.
    have prometheus promtool || from_debian prometheus $(apt-cache pkgnames promtool 2>/dev/null) ||
      server prometheus prometheus prometheus=2.34.0
    have promtool || unavailable promtool
    ;;
  helm) server helm helm kubernetes-helm=4.2.0 ;;
  golangci-lint)
    # conda-forge's build does not print its version.
    compgen -G "$tools/golangci-lint/conda-meta/golangci-lint-$golangci_lint_version-*" >/dev/null ||
      have_version golangci-lint "$golangci_lint_version" ||
      from_conda golangci-lint "golangci-lint=$golangci_lint_version" ||
      from_go "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$golangci_lint_version"
    ;;
  controller-gen)
    have_version controller-gen "$controller_gen_version" ||
      from_go "sigs.k8s.io/controller-tools/cmd/controller-gen@$controller_gen_version"
    ;;
  govulncheck) have govulncheck || from_go "golang.org/x/vuln/cmd/govulncheck@$govulncheck_version" ;;
  *)
    echo "hack/tools.sh: no tool group named $1" >&2
    return 2
    ;;
  esac
}

(($#)) || set -- kubernetes rabbitmq moto prometheus helm
mkdir -p "$tools/bin"
for group; do install "$group"; done
