.PHONY: bench

bench: build ## Measure speed and cost; ROWS=, BROKERS= and SIZES= pick a part
	@hack/tools.sh
	@go build -o bin/ ./e2e/cmd/bench
	@WEIR_BIN=$(CURDIR)/bin exec bin/bench -rows '$(ROWS)' -brokers '$(BROKERS)' -sizes '$(SIZES)'
