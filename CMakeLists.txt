cmake_minimum_required(VERSION 3.22)
project(LPF VERSION 2.0.0 LANGUAGES C CXX)

option(LPF_BUILD_TESTS "Build the test suites" OFF)
option(LPF_BUILD_BENCH "Build the benchmarks" OFF)
option(LPF_WITH_MPI "Build the MPI engines if an MPI is found" ON)
option(LPF_WERROR "Treat warnings as errors" OFF)
set(LPF_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined or thread")

include(cmake/Compiler.cmake)
include(cmake/Layout.cmake)
include(cmake/Dependencies.cmake)

add_subdirectory(src)
add_subdirectory(examples)
if(LPF_BUILD_BENCH)
  add_subdirectory(bench)
endif()
if(LPF_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

lpf_print_summary()
