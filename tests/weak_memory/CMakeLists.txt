find_path(LPF_RELACY_INCLUDE_DIR relacy/relacy.hpp)
if(NOT LPF_RELACY_INCLUDE_DIR)
  message(STATUS "Left out: the weak memory tests: no Relacy found (relacy-dev)")
  return()
elseif(LPF_SANITIZE)
  message(STATUS "Left out: the weak memory tests: they replace a sanitizer's runtime")
  return()
endif()

# The compiler turns every load and store of these into a call, which interceptors.cpp defines.
set(instrumented engines/pthread/thread_transport.cpp engines/shm/mailbox.cpp
  engines/shm/peer_heaps.cpp
  engines/shm/shared_segment.cpp engines/shm/shm_transport.cpp transport/ring_channel.cpp)
list(TRANSFORM instrumented PREPEND "${PROJECT_SOURCE_DIR}/src/")
list(APPEND instrumented scenarios.cpp)
set_source_files_properties(${instrumented} PROPERTIES
  COMPILE_OPTIONS "-fsanitize=thread;-fno-builtin")

# Relacy is older than C++20.
add_library(weak_memory_model OBJECT model.cpp)
set_target_properties(weak_memory_model PROPERTIES CXX_STANDARD 17)
target_include_directories(weak_memory_model SYSTEM PRIVATE "${LPF_RELACY_INCLUDE_DIR}")

add_executable(weak_memory_tests ${instrumented}
  "${PROJECT_SOURCE_DIR}/src/engines/shm/cma_channel.cpp"
  "${PROJECT_SOURCE_DIR}/src/transport/shared_heap.cpp" interceptors.cpp protocol_test.cpp)
target_link_libraries(weak_memory_tests PRIVATE weak_memory_model lpf_support GTest::gtest_main)
foreach(call ftruncate madvise memcpy memmove memset mmap mprotect munmap syscall)
  target_link_options(weak_memory_tests PRIVATE LINKER:--wrap=${call})
endforeach()
# Fortified copies would bypass the interceptors, and a fortified longjmp rejects Relacy's fibers.
foreach(target weak_memory_model weak_memory_tests)
  target_compile_options(${target} PRIVATE -U_FORTIFY_SOURCE)
endforeach()

add_test(NAME unit.weak_memory COMMAND weak_memory_tests --gtest_brief=1)
set_tests_properties(unit.weak_memory PROPERTIES LABELS unit)
