#!/usr/bin/env bash
# Fails if `make generate` would change a file, if a go.mod is untidy, or if a
# module needs the workspace to build.
#
#   hack/verify.sh MODULE...
set -euo pipefail
cd "$(dirname "$0")/.."

# snapshot records the working tree in a scratch index, so uncommitted work is no difference.
snapshot() {
  GIT_INDEX_FILE=$scratch/index git add --all
  GIT_INDEX_FILE=$scratch/index git write-tree
}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
status=0

before=$(snapshot)
make --no-print-directory generate
if ! git --no-pager diff --exit-code "$before" "$(snapshot)"; then
  echo "Generated files were out of date. They are current now: commit them." >&2
  status=1
fi

for module; do
  if ! GOWORK=off go -C "$module" mod tidy -diff; then
    echo "$module/go.mod or go.sum is out of date: run \`make tidy\`." >&2
    status=1
  fi
  if ! GOWORK=off CGO_ENABLED=0 go -C "$module" build -trimpath ./...; then
    echo "$module does not build with GOWORK=off." >&2
    status=1
  fi
done
exit $status
