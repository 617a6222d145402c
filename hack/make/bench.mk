.PHONY: soak bench bench-crowd bench-exporter bench-policy bench-mechanisms

bench: build ## Measure speed and cost; ROWS=, BROKERS= and SIZES= pick a part
	@hack/tools.sh
	@go build -o bin/ ./e2e/cmd/bench
	@WEIR_BIN=$(CURDIR)/bin exec bin/bench -rows '$(ROWS)' -brokers '$(BROKERS)' -sizes '$(SIZES)'

soak: build ## Have autoscalers come and go for 30 minutes, and look for leaks
	@hack/tools.sh
	@go build -o bin/ ./e2e/cmd/bench
	@WEIR_BIN=$(CURDIR)/bin exec bin/bench -soak 30m

bench-exporter: ## Benchmark the exporter's scrape and poller at 1,000 and 10,000 queues
	cd exporter && go test -run '^$$' -bench . ./internal/metrics ./internal/poll

WORLDS = -traces '$(TRACES)' -seed '$(or $(SEED),210001)'

bench-policy: ## Compare the wait rule with a model of KEDA in worlds drawn from SEED; TRACES=folder uses recorded traces
	@go run ./scaler/internal/tools/simulate/bench $(WORLDS)

bench-mechanisms: ## Play those worlds without each mechanism of the wait rule in turn
	@go run ./scaler/internal/tools/simulate/ablate $(WORLDS)

bench-crowd: ## Measure the scaler beside thousands of Deployments and pods
	@hack/tools.sh kubernetes
	go test -run '^$$' -bench Crowd -benchtime 1x -timeout 30m ./e2e/pair
