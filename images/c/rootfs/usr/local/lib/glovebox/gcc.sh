# shellcheck shell=bash
# Sourced by build-c and build-cpp, whose arguments are SOURCE... [BUILD_ARG...]. The first source is the entry.
set -eu
lib=/usr/local/lib/glovebox
# shellcheck source=images/c/rootfs/usr/local/lib/glovebox/flags.sh
. $lib/flags.sh

# A source never starts with "-", and only the entry can lack a source extension.
sources=("$1")
shift
while [[ $# -gt 0 && $1 != -* && $1 != *.[ao] && $1 != *.so ]]; do
	sources+=("$1")
	shift
done
build_args=("$@")

# With -fpermissive, what GCC 14 rejects in old-style C is a warning again. With --as-needed,
# a program loads only the libraries that it uses. The last flag of each list would defeat one build argument.
c_flags=(-x c -fpermissive)
link_flags=(-fuse-ld=gold "-Wl,--as-needed" -pthread -fno-use-linker-plugin)
[[ " $*" != *" -pedantic-errors"* ]] || unset 'c_flags[-1]'
[[ " $*" != *" -flto"* ]] || unset 'link_flags[-1]'

# Prints the base name of each file that a source includes, as /NAME/.
list_included_names() {
	sed -n 's|^[[:space:]]*#[[:space:]]*include[[:space:]]*"\(.*/\)\{0,1\}\([^"/]*\)".*|/\2/|p' "${sources[@]}"
}

defines_main() {
	nm --extern-only --defined-only --just-symbols "$1" | grep -qx main
}

# require_output TEST_OPERATOR PATH
require_output() {
	test "$@" && return
	echo "build_args must not stop the compiler before it links an executable, got: ${build_args[*]}" >&2
	exit 1
}

# compile_c SOURCE OBJECT [BUILD_ARG...]
compile_c() {
	gcc "${compile_flags[@]}" "${c_flags[@]}" -c "$1" -x none "${@:3}" -o "$2"
}

# build_program DRIVER [LIBRARY...] calls compile_source SOURCE OBJECT for each source, and links /tmp/.program.
build_program() {
	local source object objects=() included_names=
	trap 'rm -rf /tmp/.build-*' EXIT
	[[ ${#sources[@]} -eq 1 ]] || included_names=$(list_included_names)
	for source in "${sources[@]}"; do
		# A source that another source includes is already in that translation unit.
		[[ $included_names != *"/${source##*/}/"* ]] || continue
		object=/tmp/.build-${#objects[@]}.o
		compile_source "$source" "$object"
		require_output -f "$object"
		# Only the compiler can tell whether a main under #if is active. If it is, the source is another program.
		if [[ ${#objects[@]} -gt 0 ]] && defines_main "$object" && defines_main "${objects[0]}"; then continue; fi
		objects+=("$object")
	done
	"$1" "${link_flags[@]}" "${objects[@]}" $lib/support.o "${build_args[@]}" "${@:2}" \
		-lgomp -latomic -lm -o /tmp/.program
	require_output -x /tmp/.program
}
