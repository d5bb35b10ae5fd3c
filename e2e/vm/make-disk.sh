#!/bin/bash
# Builds a kernel file and a Debian 13 disk image with systemd, cgroup v2 and Docker in the directory $1.
# At boot the system mounts its second disk at /mnt and runs /mnt/run-stages.sh.
set -euo pipefail
output_directory=$1
rootfs=$(mktemp -d "$output_directory/root.XXXXXX")
trap 'rm -rf --one-file-system "$rootfs"' EXIT

# The kernel has ext4 and NVMe built in, so no initrd is used. tiny-initramfs satisfies its package dependency.
mmdebstrap --variant=apt --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/man/*' \
	--include=systemd-sysv,udev,kmod,dbus,dbus-user-session,libpam-systemd \
	--include=docker.io,docker-cli,libseccomp2,tiny-initramfs,linux-image-cloud-amd64 \
	trixie "$rootfs"

cat >"$rootfs/etc/systemd/system/tests.service" <<'UNIT'
[Unit]
After=multi-user.target
RequiresMountsFor=/mnt
SuccessAction=poweroff
FailureAction=poweroff
[Service]
Type=oneshot
ExecStart=/mnt/run-stages.sh
StandardOutput=tty
TTYPath=/dev/ttyS0
[Install]
WantedBy=graphical.target
UNIT
echo '/dev/vda /mnt ext4 defaults' >"$rootfs/etc/fstab"
mkdir -p "$rootfs/etc/docker"
echo '{"bridge": "none", "iptables": false, "ip6tables": false}' >"$rootfs/etc/docker/daemon.json"
echo vm >"$rootfs/etc/hostname"
echo '127.0.0.1 localhost vm' >"$rootfs/etc/hosts"
chroot "$rootfs" sh -ec '
	chmod 755 /
	useradd --create-home --uid 1500 tester
	systemctl enable tests.service
	systemctl disable docker.service containerd.service
	systemctl mask serial-getty@ttyS0.service getty@tty1.service apt-daily.timer apt-daily-upgrade.timer'

cp "$rootfs"/boot/vmlinuz-* "$output_directory/kernel"
mke2fs -q -F -t ext4 -d "$rootfs" "$output_directory/disk.new" 12G
mv "$output_directory/disk.new" "$output_directory/disk"
