# A user's project that fetches LPF from LPF_URL at LPF_TAG, and fails if that changes its settings.
cmake_minimum_required(VERSION 3.22)
project(fetch C CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(HWLOC_LIBRARIES ours CACHE STRING "A name that LPF might use too")
if(USES_MPI)
  find_package(MPI QUIET)
endif()

include(FetchContent)
FetchContent_Declare(LPF GIT_REPOSITORY "${LPF_URL}" GIT_TAG "${LPF_TAG}")

get_directory_property(names VARIABLES)
list(FILTER names INCLUDE REGEX "^(CMAKE|MPI|MPIEXEC|HWLOC)_")
list(FILTER names EXCLUDE REGEX "^CMAKE_(PARENT_LIST_FILE|MATCH_|NUMBER_OF_MAKEFILES)")
list(APPEND names CMAKE_C_STANDARD CMAKE_POSITION_INDEPENDENT_CODE BUILD_SHARED_LIBS BUILD_TESTING)
foreach(name IN LISTS names)
  set(before_${name} "${${name}}|$CACHE{${name}}")
endforeach()

FetchContent_MakeAvailable(LPF)

foreach(name IN LISTS names)
  if(NOT before_${name} STREQUAL "${${name}}|$CACHE{${name}}")
    message(SEND_ERROR "LPF changed ${name} from '${before_${name}}' to '${${name}}|$CACHE{${name}}'")
  endif()
endforeach()
get_directory_property(subdirectories DIRECTORY "${lpf_SOURCE_DIR}" SUBDIRECTORIES)
if(NOT subdirectories STREQUAL "${lpf_SOURCE_DIR}/src")
  message(SEND_ERROR "LPF builds more than its src: ${subdirectories}")
endif()

enable_testing()

# add_program(<name> <source in LPF> <what it prints> <library>...)
function(add_program name source output)
  add_executable(${name} "${lpf_SOURCE_DIR}/${source}")
  target_link_libraries(${name} PRIVATE ${ARGN})
  set(engines pthread)
  if(MPI_FOUND)
    list(APPEND engines mpimsg)
  endif()
  foreach(engine IN LISTS engines)
    add_test(NAME ${name}.${engine} COMMAND LPF::lpfrun -engine ${engine} -n 3 $<TARGET_FILE:${name}>)
    set_tests_properties(${name}.${engine} PROPERTIES PASS_REGULAR_EXPRESSION "${output}" TIMEOUT 60)
  endforeach()
endfunction()

add_program(core examples/ring.c "process 2 heard from 1" LPF::lpf)
add_program(collective examples/ring.cpp "the pids add up to 3" LPF::hl)
add_program(classic post-install/with_init.c "3 processes, sum 3" LPF::bsplib)
add_program(checked post-install/missing_sync.c "missing_sync.c:[0-9]+: process" LPF::lpf LPF::debug)

file(CONFIGURE OUTPUT own_flags.cpp CONTENT [[
#if __cplusplus != 201703L || defined(__OPTIMIZE__) || defined(NDEBUG) || defined(LPF_VERSION_TEXT)
#error The flags of LPF have leaked
#endif
static void unused_function() {}
]])
target_sources(collective PRIVATE "${PROJECT_BINARY_DIR}/own_flags.cpp")
target_compile_options(collective PRIVATE -Werror)
