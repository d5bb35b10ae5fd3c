.PHONY: test-fault

FAULT_ENGINE ?= native
FAULT_SEED   ?= 1

test-fault: need-images need-test ## Send 5,000 jobs and 5,000 HTTP calls while the processes that serve them are killed
	go test -v -timeout 1h -run '^TestFaultInjection_' ./e2e \
		-engines $(FAULT_ENGINE) -fault-jobs 5000 -fault-rounds 4 -fault-seed $(FAULT_SEED)
