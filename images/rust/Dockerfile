FROM glovebox/c
# The current Rust is in Debian's backports, which come from the mirror that the image already uses.
RUN mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Release: trixie' | head -n 1) \
 && echo "deb $mirror trixie-backports main" > /etc/apt/sources.list.d/backports.list \
 && install-packages cargo/trixie-backports jq rustc/trixie-backports
COPY rootfs /
RUN cd /usr/local/lib/glovebox && ./compile-support cpus \
 && rustc --edition 2024 -O -D warnings -C strip=symbols -o /usr/local/bin/run-rust-tests run_tests.rs
