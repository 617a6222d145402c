ARCHES ?= amd64 arm64
# The chart asks for this tag unless it is told another.
TAG ?= $(shell sed -n 's/^appVersion: //p' charts/weir/Chart.yaml)
PROGRAMS := weir-exporter weir-scaler
PROGRAM_PACKAGES := ./exporter/cmd/weir-exporter ./scaler/cmd/weir-scaler
INSTALL_DIR = $(if $(PREFIX),$(PREFIX)/bin,$(or $(shell go env GOBIN),$(firstword $(subst :, ,$(shell go env GOPATH)))/bin))
HELM = PATH="$(WEIR_TOOLS)/helm/bin:$$PATH" helm
E2E_DIR := bin/e2e
# A cluster that the user names, or else one of our own around the command.
ON_CLUSTER = $(if $(WEIR_E2E_KUBECONFIG),,$(E2E_DIR)/node -pause localhost/weir-pause:e2e -images '$(E2E_DIR)/*.image.tar')

.PHONY: pack images push dist publish install e2e-images e2e-setup e2e bench-scale-down bench-requests frameworks

pack:
	@go build -o bin/ ./hack/cmd/pack

images: pack ## Build image archives in dist for ARCHES, with no Docker daemon
	@mkdir -p dist && rm -f dist/*.image.tar
	for arch in $(ARCHES); do \
	  GOOS=linux GOARCH=$$arch go build -ldflags '$(LDFLAGS)' -o bin/linux_$$arch/ $(PROGRAM_PACKAGES); \
	  for program in $(PROGRAMS); do \
	    bin/pack image dist/$${program}_$(TAG)_linux_$$arch.image.tar localhost/$$program:$(TAG) bin/linux_$$arch/$$program; \
	  done; \
	done

ifneq ($(filter push publish,$(MAKECMDGOALS)),)
ifeq ($(REGISTRY),)
$(error Say where to push, as in: make push REGISTRY=registry.example.com/ops)
endif
endif

push: images ## Push the images to REGISTRY, all ARCHES under one TAG
	for program in $(PROGRAMS); do bin/pack push $(REGISTRY:%/=%)/$$program:$(TAG) dist/$${program}_*.image.tar; done

dist: images ## Write program archives, images, the chart and checksums to dist
	@hack/tools.sh helm
	@rm -f dist/*.tar.gz dist/*.tgz
	for arch in $(ARCHES); do \
	  bin/pack archive dist/weir_$(TAG)_linux_$$arch.tar.gz $(PROGRAMS:%=bin/linux_$$arch/%) LICENSE; \
	done
	rm -rf bin/chart && cp -r charts/weir bin/chart
	$(if $(REGISTRY),sed -i.bak 's|^  registry: localhost$$|  registry: $(REGISTRY:%/=%)|' bin/chart/values.yaml && rm bin/chart/values.yaml.bak)
	$(HELM) package bin/chart --app-version $(TAG) $(if $(CHART_VERSION),--version $(CHART_VERSION)) --destination dist
	bin/pack checksums dist/*.image.tar dist/*.tar.gz dist/*.tgz >dist/checksums.txt

publish: CHART_VERSION = $(TAG)
publish: dist push ## Push the images, and a chart that names them, to REGISTRY; TAG must be a version
	$(HELM) push $(HELMFLAGS) dist/weir-$(TAG).tgz oci://$(REGISTRY:%/=%)/charts

install: build ## Copy both programs to PREFIX/bin, or else to Go's bin directory
	install -d '$(DESTDIR)$(INSTALL_DIR)'
	install $(PROGRAMS:%=bin/%) '$(DESTDIR)$(INSTALL_DIR)'

e2e-images: pack
	@GOOS=linux go build -ldflags '$(LDFLAGS)' -o $(E2E_DIR)/ $(PROGRAM_PACKAGES) ./e2e/cmd/worker ./e2e/cmd/web ./e2e/cmd/pause
	@for program in $(PROGRAMS) worker web pause; do \
	  bin/pack image $(E2E_DIR)/$$program.image.tar localhost/weir-$${program#weir-}:e2e $(E2E_DIR)/$$program; \
	done

# Everything is fetched and compiled here: the node's namespaces have no network.
e2e-setup: tools e2e-images
	@$(if $(WEIR_E2E_KUBECONFIG),,hack/tools.sh containerd)
	@go build -o $(E2E_DIR)/ ./e2e/cmd/node
	@go test -c -tags e2e -o $(E2E_DIR)/ ./e2e/cluster
	@rm -f $(E2E_DIR)/*.tgz
	@$(HELM) package charts/weir --app-version e2e --destination $(E2E_DIR) >/dev/null

e2e: e2e-setup ## Install the chart on a one-node cluster and test it with real pods
	$(ON_CLUSTER) $(E2E_DIR)/cluster.test -test.v -test.timeout 30m $(E2EFLAGS)

bench-scale-down: e2e-setup ## Count the pods that scale-downs remove in mid-job (about 40 minutes)
	$(ON_CLUSTER) $(E2E_DIR)/cluster.test -test.v -test.run '^$$' -test.bench ScaleDown -test.benchtime 1x $(E2EFLAGS)

bench-requests: e2e-setup ## Measure wakeOnRequest with real pods and kube-proxy (about 6 minutes)
	$(ON_CLUSTER) $(E2E_DIR)/cluster.test -test.v -test.run '^$$' -test.bench Requests -test.benchtime 1x $(E2EFLAGS)

frameworks: e2e-setup ## Scale the pods of real job frameworks, and judge the status (about an hour); WORKERS='laravel|rq' picks some
	@hack/tools.sh frameworks
	$(if $(WORKERS),,go test -tags frameworks -count=1 -run PostgreSQL ./e2e/docs)
	@go build -tags frameworks -o $(E2E_DIR)/ ./e2e/cmd/river
	@go test -c -tags e2e,frameworks -o $(E2E_DIR)/frameworks.test ./e2e/cluster
	$(ON_CLUSTER) $(E2E_DIR)/frameworks.test -test.v -test.timeout 90m -test.run 'Frameworks/$(if $(WORKERS),^($(WORKERS))$$)' $(E2EFLAGS)
