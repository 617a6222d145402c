SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help

MODULES := shared exporter scaler internal/lab e2e hack probes/go
PACKAGES ?= $(MODULES:%=./%/...)
TESTFLAGS ?=
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS = -s -w -X github.com/weirscale/weir/shared/buildinfo.Version=$(VERSION)

export WEIR_TOOLS ?= $(CURDIR)/.tools
# Everything is compiled in one of two ways, plain or with the race detector,
# so that all targets share the build cache. The linker would drop the DWARF data.
SHARED_FLAGS := -trimpath -gcflags=all=-dwarf=false
export CGO_ENABLED := 0
export GOFLAGS := $(filter-out $(SHARED_FLAGS),$(shell go env GOFLAGS)) $(SHARED_FLAGS)
# Kubernetes is a third of what tests compile, and compiles faster without inlining.
# The flag goes in GOFLAGS so that the programs that tests build get it too.
RACE_FLAGS = $(GOFLAGS) '-gcflags=k8s.io/...=-dwarf=false -l'
RACE_TEST = CGO_ENABLED=1 GOFLAGS="$(RACE_FLAGS)" go test -race -vet=off -timeout 20m $(TESTFLAGS)
# For tools whose version matters, the pinned one comes before any on PATH.
PINNED = PATH="$(WEIR_TOOLS)/bin:$(WEIR_TOOLS)/golangci-lint/bin:$$PATH"
READOUT := scaler/internal/ui/statuspage/assets/readout.js
APPS := internal/lab/worklab/apps
RUNTIMES = PATH="$(WEIR_TOOLS)/runtimes/bin:$$PATH"

.PHONY: lint-probes help build tools unit test faults lint vet vulncheck generate tidy verify demo clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/weir-exporter and bin/weir-scaler
	go build -ldflags '$(LDFLAGS)' -o bin/ ./exporter/cmd/weir-exporter ./scaler/cmd/weir-scaler

tools: ## Install the servers that tests need and PATH lacks into .tools
	@hack/tools.sh

# A package needs a server if its tests, or anything that they use, import the lab.
unit: ## Test the packages that need no server
	@go test -vet=off $(TESTFLAGS) $$(go list -test -f '{{.ImportPath}} {{.Deps}}' $(PACKAGES) | awk '$$1 ~ /\.test$$/ && !/internal\/lab/ {sub(/\.test$$/, "", $$1); print $$1}')

# -count=1: the test cache cannot see a change in the programs that a test starts.
# -parallel: most tests wait on a server rather than use a core.
test: tools ## Test every module with the race detector, against real servers
	$(RACE_TEST) -count=1 -parallel 8 $(PACKAGES)

faults: tools ## Break each part under load and check the recovery; WEIR_FAULT_SEED varies it
	go test -tags faults -vet=off -count=1 -timeout 15m $(TESTFLAGS) ./e2e/faults

# The linter's cache holds paths, so one that checkouts share reports on another's files.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
lint: ## Run golangci-lint on all code and tests, and actionlint on the workflows
	@hack/tools.sh golangci-lint actionlint
	@$(PINNED) actionlint .github/workflows/*.yml
	@$(PINNED) golangci-lint run $(PACKAGES)

lint-probes: ## Lint the Python and JavaScript, and check the probes' types
	@hack/tools.sh runtimes
	$(RUNTIMES) ruff check --no-cache probes e2e $(APPS) && $(RUNTIMES) ruff format --no-cache --check probes e2e $(APPS)
	$(RUNTIMES) mypy --strict --ignore-missing-imports --cache-dir /dev/null probes/python
	$(RUNTIMES) npm --prefix probes install --silent --no-package-lock
	$(RUNTIMES) probes/node_modules/.bin/eslint --config probes/eslint.config.mjs probes/node $(wildcard e2e/*/*/*.mjs $(APPS)/*.mjs) $(READOUT)
	cd probes && $(RUNTIMES) node_modules/.bin/tsc --noEmit --strict --checkJs --module nodenext --types node node/weir-probe.mjs
	$(RUNTIMES) probes/node_modules/.bin/tsc --noEmit --strict --checkJs --target esnext $(READOUT)

vet: ## Run go vet
	go vet -tags e2e,faults,frameworks $(PACKAGES)

vulncheck: ## Look for known vulnerabilities in what the two programs use
	@hack/tools.sh govulncheck
	@$(PINNED) govulncheck ./exporter/... ./scaler/...

generate: ## Regenerate the CRDs, the deep-copy code, the chart's schema and the tables of variables
	@go run ./hack/cmd/generate
	@hack/tools.sh controller-gen
	@cd scaler && $(PINNED) controller-gen object crd:allowDangerousTypes=true paths=./api/... output:crd:dir=../charts/weir/crds

tidy: ## Tidy every go.mod
	for module in $(MODULES); do GOWORK=off go -C $$module mod tidy; done

verify: ## Check generated files and go.mod files, and that each module builds alone
	@hack/verify.sh $(MODULES)

demo: build ## Watch a queue scale real workers from zero and back
	@hack/tools.sh kubernetes
	@go build -o bin/ ./e2e/cmd/demo ./e2e/cmd/worker
	@WEIR_BIN=$(CURDIR)/bin exec bin/demo

clean: ## Remove what was built; .tools stays
	rm -rf bin dist

include $(wildcard hack/make/*.mk)
