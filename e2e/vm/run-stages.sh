#!/bin/bash
# Runs inside the virtual machine that run.sh boots. The function run_stage_NAME implements the stage NAME.
# shellcheck disable=SC2317,SC2329 # The stage functions are called through a variable.
set -uo pipefail
cd /mnt || exit
# TMPDIR must be on a disk, and visible to a unit that has a private /tmp.
export PATH=/mnt/bin:$PATH CI=true TMPDIR=/mnt
selected_stages=$(cat stages)
selected_tests=$(cat test-pattern)

# run_tests PATTERN FLAG... runs the tests that match PATTERN, unless selected_tests overrides it.
run_tests() {
	local pattern=$1
	shift
	./e2e.test -bin /mnt/bin -slowdown 20 -test.timeout 0 -test.v -test.run "${selected_tests:-$pattern}" "$@" |
		grep --line-buffered -Ev '^=== |^ +--- PASS'
}

run_as_tester() { systemd-run --quiet --wait --pipe --uid tester "$@"; }

run_in_login_session() { run_as_tester -p PAMName=login /bin/sh -c "$1"; }

# assert_output PATTERN COMMAND... succeeds if the output of COMMAND matches PATTERN.
assert_output() {
	local output
	output=$("${@:2}" 2>&1)
	printf '$ %s\n%s\n' "${*:2}" "$output"
	grep -q -- "$1" <<<"$output"
}

# format_success_pattern ENGINE prints a pattern that matches a JSON result with status ok from ENGINE.
format_success_pattern() { echo "\"status\":\"ok\".*\"engine\":\"$1\""; }

# start_docker starts the daemon, and loads the images unless it already has the same IDs.
start_docker() {
	systemctl start docker || return
	docker image inspect --format '{{.Id}}' glovebox/python glovebox/runner 2>/dev/null | cmp -s - images.id ||
		docker load --quiet --input images.tar
}

engine_tests='^Test(Containment|Limits|Lifecycle|Confinement)_'

# Checks the CLI's output on hosts that do and do not support an engine. Docker is not running yet.
run_stage_hosts() {
	local run='/mnt/bin/glovebox run --json /mnt/pass.py' doctor='/mnt/bin/glovebox doctor' failed=0 success
	success=$(format_success_pattern native)
	assert_output "$success" systemd-run --quiet --wait --pipe -p Delegate=yes /bin/sh -c "exec $run" || failed=1
	assert_output "$success" run_as_tester -p Delegate=yes /bin/sh -c "exec $run" || failed=1
	assert_output "$success" run_in_login_session "systemd-run --quiet --user --scope -p Delegate=yes $run" || failed=1
	assert_output "$success" run_in_login_session "$run; true" || failed=1
	assert_output "$success" systemd-run --quiet --scope /bin/sh -c "$run; true" || failed=1
	assert_output 'Delegate=yes' run_as_tester /bin/sh -c "exec $doctor" || failed=1
	assert_output 'docker group' run_as_tester /bin/sh -c "exec $doctor --engine docker" || failed=1
	echo 0 >/proc/sys/kernel/unprivileged_userns_clone
	assert_output 'unprivileged_userns_clone=1' run_as_tester -p Delegate=yes /bin/sh -c "exec $doctor" || failed=1
	echo 1 >/proc/sys/kernel/unprivileged_userns_clone
	return $failed
}

run_stage_native() { start_docker && run_tests "$engine_tests" -engines native; }

run_stage_docker() { start_docker && run_tests "$engine_tests" -engines docker; }

# Runs the worker in the shipped systemd unit, as a non-root user without access to Docker.
run_stage_service() {
	start_docker && run_tests '^Test(Containment|Limits)_' -engines native -launcher /mnt/run-as-service.sh
}

# assert_image_runs_job ENGINE FLAG... succeeds if glovebox/runner runs a job with those `docker run` flags.
assert_image_runs_job() {
	assert_output "$(format_success_pattern "$1")" docker run --rm --pull never --network none --read-only \
		--tmpfs /tmp --volume /mnt/pass.py:/pass.py:ro "${@:2}" glovebox/runner run --json --engine "$1" /pass.py
}

# Runs the docker engine with the Compose file's privileges, and the native engine with the Kubernetes pod's.
run_stage_container() {
	start_docker || return
	local failed=0 socket=/var/run/docker.sock store=/var/lib/glovebox
	assert_image_runs_job docker --cap-drop ALL --security-opt no-new-privileges \
		--volume $socket:$socket --group-add "$(stat -c %g $socket)" \
		--pid host --cgroupns host --volume /sys/fs/cgroup:/sys/fs/cgroup:ro || failed=1
	assert_image_runs_job native --privileged --user 0 --cgroupns host --volume $store:$store || failed=1
	assert_image_runs_job native --privileged --user 0 --cgroupns private --volume $store:$store || failed=1
	return $failed
}

rm -rf /var/lib/glovebox /home/tester/.cache
mkdir /home/tester/.cache
cp -a store /var/lib/glovebox
cp -a store /home/tester/.cache/glovebox
chown -R tester: /home/tester/.cache
systemctl stop docker.socket

echo "Linux $(uname -r), cgroup v2 controllers: $(cat /sys/fs/cgroup/cgroup.controllers)"
failed_stages=
for stage in ${selected_stages:-hosts native service container docker}; do
	echo "Stage $stage, at $SECONDS s"
	"run_stage_$stage" || failed_stages+=" $stage"
done
if [ -z "$failed_stages" ]; then echo 'Every stage passed'; else echo "Failed:$failed_stages"; fi
