cmake_minimum_required(VERSION 3.13)
project(wrappers C CXX)

add_executable(in_c in_main.c)
configure_file(in_main.c in_main.cpp COPYONLY)
add_executable(in_cxx "${PROJECT_BINARY_DIR}/in_main.cpp")
