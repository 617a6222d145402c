# A count, unlike a time, does the same work on a slow machine. 5m or 1h work too.
FUZZTIME ?= 30000x

# go test fuzzes one target at a time, so each is listed as directory:name.
FUZZ_TARGETS := \
	shared/settings:FuzzVariables \
	shared/stream:FuzzStream \
	exporter/internal/brokers/redis:FuzzPayload \
	exporter/internal/brokers/redis:FuzzReply \
	exporter/internal/celery:FuzzHeartbeat \
	exporter/internal/config:FuzzURL \
	exporter/internal/config:FuzzPassword \
	exporter/internal/source:FuzzPattern \
	scaler/internal/input/promql:FuzzAnswer \
	scaler/internal/tools/simulate/trace:FuzzRead

.PHONY: fuzz
fuzz: ## Fuzz the parsers of settings, traces and what comes over the network, each for FUZZTIME
	@set -e; for target in $(FUZZ_TARGETS); do \
		(cd $${target%:*} && go test -run '^$$' -fuzz "^$${target#*:}\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s .); \
	done
