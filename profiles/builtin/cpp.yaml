extends: c
description: C++23 with GNU extensions and Boost headers, built by GCC 14
aliases: [c++, cxx, g++]
image: glovebox/cpp
entry: main.cpp
extensions: [.cpp, .cc, .cxx, .c++, .c]
companions: [.h, .hpp, .hh, .hxx, .inc, .inl, .ipp, .tpp]
build:
  command: [build-cpp, "{sources}", "{build_args}"]
out_of_memory: 'terminate called after throwing an instance of .std::bad_alloc.\n +what\(\): .*\n\z'
flush: true
