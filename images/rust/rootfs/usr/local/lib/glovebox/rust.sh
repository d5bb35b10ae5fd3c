# shellcheck shell=bash disable=SC2034
# Sourced by build-rust and build-rust-tests, after they set $entry and with the job's build_args as "$@".
set -euo pipefail
lib=/usr/local/lib/glovebox
build_directory=/tmp/.build
trap 'rm -rf $build_directory' EXIT

fail() {
	printf 'error: %s\n' "$1" >&2
	exit 1
}

# rustc rejects a second --edition, so that flag is kept apart. Other flags override those before them.
edition=
cargo_args=()
rustc_args=(-C strip=debuginfo -C "link-arg=$lib/cpus.o" --cfg ONLINE_JUDGE)
while [[ $# -gt 0 ]]; do
	[[ $# -gt 1 || ! $1 =~ ^--(edition|features)$ ]] || fail "build_args must have a value after $1"
	case $1 in
	--edition) edition=$2 && shift ;;
	--edition=*) edition=${1#*=} ;;
	--features) cargo_args+=("$1" "$2") && shift ;;
	--features=* | --all-features | --no-default-features) cargo_args+=("$1") ;;
	--release) ;; # Every build is optimized.
	*) rustc_args+=("$1") ;;
	esac
	shift
done

# Sets $manifest to the Cargo.toml nearest to the entry, or to the outermost one if there is no entry.
find_manifest() {
	local directory=/work/${entry#./}
	[[ -n $entry ]] || directory=$(find /work -name Cargo.toml -printf '%d %p\n' | sort -n | sed -n '1s/^[0-9]* //p')
	while directory=${directory%/*} && manifest=$directory/Cargo.toml && [[ -n $directory ]]; do
		[[ ! -f $manifest ]] || return 0
	done
	manifest=
}

# Link-time optimization in a manifest is ignored, because it would recompile the standard library for each job.
run_cargo() {
	local IFS=$'\x1f'
	CARGO_HOME=$build_directory/home CARGO_TARGET_DIR=$build_directory CARGO_INCREMENTAL=0 \
		CARGO_RESOLVER_LOCKFILE_PATH=$build_directory/Cargo.lock CARGO_PROFILE_RELEASE_LTO=false \
		CARGO_ENCODED_RUSTFLAGS="--check-cfg${IFS}cfg(ONLINE_JUDGE)${IFS}${rustc_args[*]}" \
		RUSTC_WORKSPACE_WRAPPER=${edition:+$lib/set-edition} GLOVEBOX_EDITION=$edition \
		env -C "${manifest%/*}" cargo "$@" --quiet --offline
}

# Sets $metadata to Cargo's description of the job's packages, or to nothing if Cargo cannot build them.
load_metadata() {
	local crate
	metadata='' library_name=''
	find_manifest
	[[ -n $manifest ]] && grep -qE '^\s*(name|package\.name|\[workspace)' "$manifest" || return 0
	# Cargo's own default is 2015.
	grep -qE '^[^#]*\bedition\b|^\s*\[workspace' "$manifest" || edition=${edition:-2021}
	if ! metadata=$(run_cargo metadata --no-deps --format-version 1 2>&1); then
		[[ $metadata == *'no targets specified'* ]] || fail "${metadata#error: }"
		metadata=
		return 0
	fi
	# A directory of vendored crates is configured in .cargo.
	[[ ! -d ${manifest%/*}/.cargo ]] || return 0
	for crate in $(jq -r '.packages[].dependencies[] | select(.source) | .rename // .name' <<<"$metadata"); do
		if grep -rqE --include='*.rs' "(^|[^:_[:alnum:]])(${crate//-/_}::|(use|crate) +${crate//-/_}\b)" /work; then
			fail "dependency $crate in Cargo.toml is unavailable: a job has no network, so it cannot use crates.io
or git dependencies; use the standard library, or include the crate in the job as a path dependency"
		fi
	done
	if [[ -n ${crate-} ]]; then # Cargo would require even the dependencies that no source uses.
		library_name=$(jq -r '[.packages[0].targets[] | select(.kind == ["lib"])][0].name // ""' <<<"$metadata")
		metadata=
	fi
}

# Prints the Cargo option that selects the target whose root is the entry, such as --bin=app, if there is one.
find_entry_target() {
	jq -r --arg path "/work/${entry#./}" '[.packages[] | .name as $package | .targets[] | select(.src_path == $path) |
		"--package=\($package) " + if .crate_types == ["bin"] and .kind != ["custom-build"]
			then "--\(.kind[0])=\(.name)" else "--lib" end][0] // ""' <<<"$metadata"
}

# run_rustc CRATE_NAME ARG... runs rustc without Cargo.
run_rustc() {
	if [[ -z $edition && -n $manifest ]]; then
		edition=$(sed -nE 's/^\s*edition\s*=\s*.([0-9]+).*/\1/p' "$manifest")
	fi
	rustc --edition "${edition:-2021}" --crate-name "$@" -O "${rustc_args[@]}"
}

# build_libraries ROOT compiles the files that ROOT uses as crates, and sets $extern_args.
# Without Cargo, "use NAME" refers to NAME.rs or else to lib.rs, unless NAME is a module.
build_libraries() {
	local name names path directories
	extern_args=()
	directories=("$(dirname "$1")" "${manifest%Cargo.toml}src" .)
	names=$(sed -nE 's/^\s*(pub )?(use|extern crate) +([a-z]\w*).*/\3/p' "$1" | sort -u)
	for name in $library_name $names; do
		[[ ! $name =~ ^(std|core|alloc|crate|self|super)$ ]] || continue
		if grep -qE "\bmod +$name\b|::$name\b" "$1"; then continue; fi
		for path in "${directories[@]/%//$name.rs}" "${directories[@]/%//lib.rs}"; do
			[[ -f $path && ! $path -ef $1 ]] || continue
			[[ -f $build_directory/lib$name.rlib ]] ||
				run_rustc "$name" --crate-type rlib --out-dir $build_directory "$path"
			extern_args+=(--extern "$name=$build_directory/lib$name.rlib")
			break
		done
	done
}
