#!/bin/bash
# Runs a command with GVISOR_HOST set to a private Docker daemon that has the runtime
# runsc and the Python image. The host's daemon is not reconfigured.
set -euo pipefail
directory=$(mktemp -d)
chmod 755 "$directory" # runsc re-executes itself as the user nobody.
daemon_host=unix://$directory/docker.sock

# Download Debian 13's runsc, which matches the images, regardless of the host's distribution.
docker run --rm --pull never --network host glovebox/debian sh -ec \
	'cd /tmp; { apt-get update; apt-get download runsc; } >/dev/null; dpkg-deb --fsys-tarfile runsc*.deb' |
	tar -x -C "$directory" ./usr/bin/runsc
cat >"$directory/daemon.json" <<JSON
{"hosts": ["$daemon_host"], "data-root": "$directory/data", "exec-root": "$directory/run", "pidfile": "$directory/pid",
 "bridge": "none", "iptables": false, "ip-forward": false, "ip-masq": false, "containerd-namespace": "glovebox-test",
 "runtimes": {"runsc": {"path": "$directory/usr/bin/runsc", "runtimeArgs": ["--network=none"]}}}
JSON

# With "bridge": "none", dockerd deletes docker0, so it must run in its own network namespace.
unshare --net dockerd --config-file "$directory/daemon.json" >"$directory/log" 2>&1 &
daemon_pid=$!

remove_daemon() {
	kill "$daemon_pid"
	wait "$daemon_pid"
	umount "$directory/run/netns/default" 2>/dev/null || true
	rm -rf --one-file-system "$directory"
}
trap remove_daemon EXIT

until docker --host "$daemon_host" version >/dev/null 2>&1; do
	if ! kill -0 "$daemon_pid"; then
		cat "$directory/log"
		exit 1
	fi
	sleep 0.2
done
docker save glovebox/python | docker --host "$daemon_host" load
GVISOR_HOST=$daemon_host "$@"
