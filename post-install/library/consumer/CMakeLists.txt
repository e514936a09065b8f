cmake_minimum_required(VERSION 3.13)
project(consumer CXX)

find_package(LPF REQUIRED CONFIG PATHS "${LPF_LIBRARY_DIR}")
include(../build/sum.cmake)
foreach(kind static shared)
  add_executable(${kind} main.cpp)
  target_link_libraries(${kind} PRIVATE sum_${kind})
endforeach()
