# Each target installs its dependencies first. "make help" lists the targets.

PREFIX  ?= /usr/local
VERSION ?= $(shell scripts/version)
# The profiles whose images "make images" builds. Empty means all.
PROFILES ?=

# Tools are built once, into directories named after their versions.
TOOLS         := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/glovebox-dev
GOLANGCI_LINT := $(TOOLS)/github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0
NATS_SERVER   := $(TOOLS)/nats-server@$(shell awk '$$1 ~ /nats-server/ && $$2 { print $$2 }' go.mod)
NATS_CLI      := $(TOOLS)/github.com/nats-io/natscli/nats@v0.5.1
export PATH   := $(NATS_SERVER):$(NATS_CLI):$(PATH)

BIN          ?= bin
LDFLAGS       = -s -w -X github.com/glovebox/glovebox/cmd/glovebox/internal/cli.release=$(VERSION)
PYTHON_FILES  = $(shell git ls-files '*.py' 2>/dev/null | grep -v -e /testdata/ -e ^bench/programs/targets/ -e ^bench/programs/samples/)
IMAGE_SCRIPTS = $(shell grep -rlE '^..?(/usr)?/bin/(ba)?sh' images/*/rootfs)

# The example agent is a separate module. Its build tag links the system's SQLite instead of compiling it.
EXAMPLE_MODULE := examples/support-agent
EXAMPLE_TAGS   := libsqlite3

# The tests also run the programs and attachments in this directory, if it exists.
GLOVEBOX_CORPUS ?= $(wildcard ../shared)
export GLOVEBOX_CORPUS := $(abspath $(GLOVEBOX_CORPUS))

.DEFAULT_GOAL := build
.PHONY: build demo images test bench lint lint-go lint-scripts fuzz install uninstall dist runner-image cross help clean
.PHONY: need-build need-images need-test

build: need-build ## Write the three programs to bin/
	go build -ldflags '$(LDFLAGS)' -o $(BIN)/ ./cmd/glovebox
	CGO_ENABLED=0 go build -ldflags '$(LDFLAGS)' -o $(BIN)/ ./cmd/glovebox-guest ./cmd/glovebox-parse

demo: build need-images ## Build the Python image and run a first job
	$(BIN)/glovebox images build python
	$(BIN)/glovebox run examples/first-job/analysis.py --file examples/first-job/sales.csv

images: build need-images ## Build the images of PROFILES, or of all profiles
	$(BIN)/glovebox images build $(PROFILES)

# "make lint" runs the analyzers of go vet.
test: images need-test ## Run the tests with the race detector
	go test -race -vet=off -count=1 -timeout 25m ./...
	go test -C $(EXAMPLE_MODULE) -race -vet=off -count=1 -tags $(EXAMPLE_TAGS) ./...

bench: images need-test ## Run every benchmark; the machine should be idle
	set -e; for benchmark in $(dir $(wildcard bench/*/main.go)); do \
		GLOVEBOX_TOOLS=$(abspath $(BIN)) go run ./$$benchmark; \
	done

lint: lint-go lint-scripts ## Run every linter

# With -race, the linter reads the packages that "make test" compiles.
lint-go: need-build need-test $(GOLANGCI_LINT)
	GOFLAGS="$$GOFLAGS -race" $(GOLANGCI_LINT)/golangci-lint run ./...
	cd $(EXAMPLE_MODULE) && GOFLAGS="$$GOFLAGS -race" $(GOLANGCI_LINT)/golangci-lint run --build-tags $(EXAMPLE_TAGS) ./...

lint-scripts:
	scripts/need flake8 mypy shellcheck eslint esbuild
	scripts/lint-js $(shell git ls-files 'images/*.js')
	/usr/bin/flake8 $(PYTHON_FILES)
	/usr/bin/flake8 --extend-ignore=E402 bench/programs/targets bench/programs/samples
	set -e; for file in $(PYTHON_FILES); do /usr/bin/mypy $$file; done
	shellcheck .ci/run scripts/* e2e/*/*.sh deploy/compose/setup deploy/deb/p*
	shellcheck --external-sources --check-sourced $(IMAGE_SCRIPTS)

cross: ## Check that the client builds for macOS, Windows and arm64
	set -e; for target in darwin/arm64 windows/amd64 linux/arm64; do \
		CGO_ENABLED=0 GOOS=$${target%/*} GOARCH=$${target#*/} \
			go build ./job/... ./queue ./gateway ./attachment ./cmd/glovebox; \
	done

fuzz: need-build ## Run each fuzz test for FUZZTIME
	scripts/fuzz $(or $(FUZZTIME),30s)

# Under sudo, go is often not on PATH. In that case this installs the output of an earlier "make build".
install: $(if $(shell command -v go),build) ## Install under PREFIX
	scripts/install $(BIN) '$(DESTDIR)$(PREFIX)'

uninstall: ## Remove the installed files
	cd '$(DESTDIR)$(PREFIX)' && rm -rf bin/glovebox libexec/glovebox share/doc/glovebox \
		share/bash-completion/completions/glovebox share/zsh/vendor-completions/_glovebox \
		share/fish/vendor_completions.d/glovebox.fish

dist: build ## Write a release archive, a .deb and their checksums to dist/
	scripts/need dpkg-dev
	scripts/dist $(BIN) $(VERSION) dist

runner-image: build need-images ## Build the worker image, glovebox/runner
	$(BIN)/glovebox images build python # The fastest build that creates glovebox/debian.
	docker build --network=host -f Dockerfile.runner -t glovebox/runner .

clean: ## Remove bin/ and dist/
	rm -rf bin dist

help: ## List these targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | expand -t 16

need-build:
	@scripts/need gcc libc6-dev pkg-config libseccomp-dev

need-images: need-build
	@scripts/need mmdebstrap debian-archive-keyring

need-test: need-images $(NATS_SERVER) $(NATS_CLI)
	@scripts/need libsqlite3-dev curl dbus-daemon python3

# Optimizing these two tools costs more time than it saves. .ci/run has already compiled the standard library.
$(GOLANGCI_LINT) $(NATS_CLI): TOOL_FLAGS := -gcflags='all=-N -l -dwarf=false' -gcflags=std=-dwarf=false

# The server is built from the packages that glovebox embeds, which are already compiled.
$(NATS_SERVER):
	go build -ldflags='-s -w' -o $@/nats-server github.com/nats-io/nats-server/v2

$(TOOLS)/%:
	GOBIN=$@.new go install -ldflags='-s -w' $(TOOL_FLAGS) $*
	mv $@.new $@

-include mk/*.mk
