# Tests that are too slow, or have too many host prerequisites, to run on every change. All require root.

JOBS    ?= 100000
ENGINES ?= native

.PHONY: test-vm test-gvisor bench-gvisor soak

test-vm: runner-image ## Run the containment tests on cgroup v2 under QEMU; STAGES selects stages
	scripts/need qemu-system-x86 e2fsprogs
	$(BIN)/glovebox images build python
	e2e/vm/run.sh $(BIN) $(STAGES)

test-gvisor: build need-images ## Run the containment tests under gVisor, in a private Docker daemon
	$(BIN)/glovebox images build python
	e2e/gvisor/with-daemon.sh e2e/gvisor/run.sh $(BIN)

bench-gvisor: build need-images ## Measure gVisor's overhead relative to runc on the same daemon
	$(BIN)/glovebox images build python
	e2e/gvisor/with-daemon.sh sh -c 'DOCKER_HOST=$$GVISOR_HOST go run ./bench/sandbox -glovebox $(BIN)/glovebox -suites gvisor'

soak: build need-images ## Run JOBS mixed jobs on each of ENGINES, and check for resource leaks
	$(BIN)/glovebox images build python python-data bash
	go test ./e2e -count=1 -timeout 0 -tags soak -v -run '^TestSoak_' -bin $(abspath $(BIN)) -engines $(ENGINES) -jobs $(JOBS)
