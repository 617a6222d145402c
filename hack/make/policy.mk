.PHONY: bench-policy

bench-policy: ## Compare the wait rule with a model of KEDA; TRACES=folder uses recorded traces
	@go run ./scaler/internal/simulate/bench -traces '$(TRACES)'
