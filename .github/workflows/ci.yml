name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1" # Weekly, because new vulnerabilities are published for unchanged code.

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version: "1.27.x"
      - name: Fetch the base image
        run: docker pull debian:trixie-slim
      - name: Allow user namespaces, which the native engine needs
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Lint and test
        run: sudo env "PATH=$PATH" .ci/run

  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          fetch-depth: 0 # The version comes from the tags.
      - uses: actions/setup-go@v7
        with:
          go-version: "1.27.x"
          check-latest: true
      - run: make cross dist
      - run: go run golang.org/x/vuln/cmd/govulncheck@latest ./...
      - run: go run golang.org/x/vuln/cmd/govulncheck@latest ./...
        working-directory: examples/support-agent
      - uses: actions/upload-artifact@v7
        with:
          name: dist
          path: dist/
