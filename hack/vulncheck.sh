#!/usr/bin/env bash
# Runs govulncheck, where its database can be reached.
#
#   hack/vulncheck.sh PACKAGE...
set -euo pipefail
cd "$(dirname "$0")/.."

database=${GOVULNDB:-https://vuln.go.dev}
if ! curl --fail --silent --max-time 10 --output /dev/null "$database/index/db.json"; then
  echo "SKIP govulncheck: its database at $database cannot be reached."
  exit
fi
hack/tools.sh govulncheck
PATH=${WEIR_TOOLS:-$PWD/.tools}/bin:$PATH CGO_ENABLED=0 govulncheck -db "$database" "$@"
