#!/bin/bash
# Runs the containment and limit tests under gVisor. Usage: with-daemon.sh run.sh BIN [TEST FLAG...]
set -euo pipefail
bin_directory=$(realpath "$1")
shift
cd "$(dirname "$0")/.."
# These tests do not apply under gVisor. docs/gvisor.md gives the reason for each.
skipped_tests=(
	'TestContainment_RefusedSyscallsAreReported'
	'TestContainment_GuestIsInaccessible/^read_'
	'TestContainment_FrameChannelIsUnreachable/through_procfs'
	'TestContainment_MountsAreRestricted/(sysfs|cgroup_files|extra_device|writable_sysctls|OOM_score|nosuid_or_nodev)'
	'TestContainment_ProcEntriesAreMasked/cmdline'
	'TestLimits_ResourceExcessIsStopped/^(inodes|processes|threads)'
)
skip_pattern=$(IFS='|' && echo "${skipped_tests[*]}")
go test -timeout 30m -run '^Test(Containment|Limits)_' -skip "$skip_pattern" \
	-bin "$bin_directory" -engines docker -runtime runsc -launcher "env DOCKER_HOST=$GVISOR_HOST" "$@"
