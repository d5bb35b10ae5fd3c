FROM glovebox/base
# The current Go is in Debian's backports, which come from the mirror that the image already uses.
RUN mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Release: trixie' | head -n 1) \
 && echo "deb $mirror trixie-backports main" > /etc/apt/sources.list.d/backports.list \
 && install-packages golang-1.27-go && ln -s /usr/lib/go-1.27/bin/* /usr/bin/
COPY rootfs/usr/local/src/stack_limit.go /usr/local/src/
# Debian ships the standard library as source only. importcfg maps each package to its archive in the build cache.
RUN mkdir -p /usr/local/lib/glovebox && cd /usr/local/lib/glovebox \
 && export XDG_CONFIG_HOME="$PWD/config" GOCACHE="$PWD/cache" CGO_ENABLED=0 GOGC=400 \
 && go telemetry off \
 && grep -v '^//go:build' /usr/local/src/stack_limit.go > "$(go env GOROOT)/src/runtime/stack_limit.go" \
 && go list -export -f '{{if .Export}}packagefile {{.ImportPath}}={{.Export}}{{end}}' std > importcfg \
 && ln -s "$(go env GOTOOLDIR)" tools \
 && rm -f cache/trim.txt
COPY rootfs /
RUN cd /usr/local/lib/glovebox \
 && XDG_CONFIG_HOME="$PWD/config" GOCACHE="$PWD/cache" CGO_ENABLED=0 \
    go build -ldflags='-s -w' -o /usr/local/bin/glovebox-go /usr/local/src/glovebox-go/*.go \
 && rm -f cache/trim.txt
