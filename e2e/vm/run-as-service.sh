#!/bin/bash
# Runs its arguments in the shipped systemd unit, and prints the unit's log until this script is terminated.
set -euo pipefail
systemd-sysusers /mnt/systemd/glovebox.sysusers
rm -rf /var/lib/glovebox-worker
cp -a /mnt/store /var/lib/glovebox-worker
chown -R glovebox: /var/lib/glovebox-worker
mkdir -p /etc/glovebox /run/systemd/system/glovebox-worker.service.d
touch /etc/glovebox/worker.env
: >/run/worker.log
cp /mnt/systemd/glovebox-worker.service /run/systemd/system
printf '[Service]\nExecStart=\nExecStart=%s\nRestart=no\nStandardOutput=append:/run/worker.log\n' "$*" \
	>/run/systemd/system/glovebox-worker.service.d/test.conf
systemctl daemon-reload
trap 'systemctl stop glovebox-worker' EXIT
systemctl start glovebox-worker
tail -f -n +1 --pid "$(systemctl show --value -p MainPID glovebox-worker)" /run/worker.log &
wait
