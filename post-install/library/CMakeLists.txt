# An algorithm library that links LPF and exports itself, as ALP/GraphBLAS does.
cmake_minimum_required(VERSION 3.13)
project(library CXX)
set(CMAKE_CXX_STANDARD 11)

find_package(LPF REQUIRED CONFIG PATHS "${LPF_LIBRARY_DIR}")
add_library(sum_static STATIC sum.cpp)
add_library(sum_shared SHARED sum.cpp)
target_link_lpf(sum_static PUBLIC HL ENGINE mpimsg)
target_link_lpf(sum_shared PUBLIC HL ENGINE mpimsg)
export(TARGETS sum_static sum_shared FILE sum.cmake)
