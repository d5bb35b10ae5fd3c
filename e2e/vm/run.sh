#!/bin/bash
# Runs the containment and limit tests on cgroup v2, in an emulated virtual machine with no network.
# Usage: run.sh BIN [STAGE...], where BIN contains the programs. run-stages.sh lists the stages.
# RUN, if set, selects tests as `go test -run` does.
set -euo pipefail
script_directory=$(dirname "$(realpath "$0")")
bin_directory=$(realpath "$1")
shift
cache_directory=${GLOVEBOX_VM:-/var/cache/glovebox-vm}
mkdir -p "$cache_directory"
[ "$cache_directory/disk" -nt "$script_directory/make-disk.sh" ] || "$script_directory/make-disk.sh" "$cache_directory"

temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT
payload=$temp_directory/payload
mkdir -p "$payload"
cp -r "$bin_directory" "$payload/bin"
cp -r "$script_directory"/{run-stages.sh,run-as-service.sh,../testdata,../../deploy/systemd} "$payload"
(cd "$script_directory/.." && go test -c -o "$payload/e2e.test")
echo "$*" >"$payload/stages"
echo "${RUN:-}" >"$payload/test-pattern"
images=(glovebox/python glovebox/runner)
docker save -o "$payload/images.tar" "${images[@]}"
docker image inspect --format '{{.Id}}' "${images[@]}" >"$payload/images.id"
echo pass >"$payload/pass.py"
# Unpack the image on the host, which is much faster than under emulation.
GLOVEBOX_STORE=$payload/store "$bin_directory/glovebox" images unpack python
chmod 755 "$payload"
mke2fs -q -t ext4 -d "$payload" "$temp_directory/payload.img" 2G

kernel_arguments=(root=/dev/nvme0n1 rw console=ttyS0 quiet loglevel=1 panic=-1 mitigations=off norandmaps
	systemd.default_device_timeout_sec=900)
# The system disk is persistent, so Docker loads an image only once.
# It is the only NVMe disk because the kernel numbers multiple NVMe disks in a nondeterministic order.
# With norandmaps, QEMU can reuse translated code across processes.
timeout --foreground 2h qemu-system-x86_64 -accel tcg -cpu qemu64 -smp "${VM_CPUS:-2}" -m 3G -nic none -no-reboot \
	-display none -monitor none -serial stdio -kernel "$cache_directory/kernel" \
	-append "${kernel_arguments[*]}" \
	-drive "file=$cache_directory/disk,format=raw,cache=unsafe,if=none,id=system" \
	-device nvme,drive=system,serial=system \
	-drive "file=$temp_directory/payload.img,format=raw,cache=unsafe,if=virtio" \
	</dev/null | tee "$temp_directory/console"
grep -q '^Every stage passed' "$temp_directory/console"
