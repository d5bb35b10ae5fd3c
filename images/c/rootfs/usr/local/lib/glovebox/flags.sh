# shellcheck shell=bash disable=SC2034
# The flags of every C and C++ compilation, including that of the precompiled headers.
compile_flags=(-O2 -pipe -pthread -fopenmp -DONLINE_JUDGE
	-idirafter /work -idirafter /work/include -idirafter /work/src)
