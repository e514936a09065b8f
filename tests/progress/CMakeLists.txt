# add_progress_job(<name> <source> <library>...): a program that the tests launch from this directory.
function(add_progress_job name source)
  add_executable(progress.${name} ${source})
  set_target_properties(progress.${name} PROPERTIES OUTPUT_NAME ${name})
  target_include_directories(progress.${name} PRIVATE ../functional/jobs)
  target_link_libraries(progress.${name} PRIVATE job_common lpf_start ${ARGN})
  add_dependencies(progress_tests progress.${name})
endfunction()

add_executable(progress_tests checkers_test.cpp sleep_test.cpp)
target_link_libraries(progress_tests PRIVATE functional_support GTest::gtest_main)

add_progress_job(idle_wait idle_wait.c)
add_progress_job(checker_target checker_target.c Threads::Threads)
target_compile_options(progress.checker_target PRIVATE -g)

# The program is instrumented, and the library is not.
include(CheckLinkerFlag)
set(CMAKE_REQUIRED_QUIET ON)
check_linker_flag(C -fsanitize=thread LPF_HAVE_TSAN_RUNTIME)
if(LPF_HAVE_TSAN_RUNTIME AND NOT LPF_SANITIZE)
  add_progress_job(checker_target_tsan checker_target.c -fsanitize=thread)
  target_compile_options(progress.checker_target_tsan PRIVATE -fsanitize=thread -g)
endif()

if(LPF_HAVE_MPI)
  target_sources(progress_tests PRIVATE cma_test.cpp progress_test.cpp)
  add_progress_job(cma_failure cma_failure.c)
  add_progress_job(pending_mpi pending_mpi.c MPI::MPI_C Threads::Threads)
  add_progress_job(uneven_puts uneven_puts.c)
  add_progress_job(full_socket full_socket.c MPI::MPI_C -rdynamic)
endif()

gtest_discover_tests(progress_tests TEST_PREFIX progress. DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
  PROPERTIES LABELS progress)
