set(mpi_engines ${LPF_ENGINES})
list(REMOVE_ITEM mpi_engines pthread)

add_subdirectory(jobs)

add_library(functional_support STATIC jobs.cpp)
target_link_libraries(functional_support PUBLIC lpf_test_support GTest::gtest)
target_compile_definitions(functional_support PUBLIC LPF_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(functional_support api_tests jobs lpfrun)

add_executable(functional_tests job_test.cpp lifetime_test.cpp thread_pool_test.cpp)
target_link_libraries(functional_tests PRIVATE functional_support GTest::gtest_main)

if(LPF_HAVE_MPI)
  if(LPF_OPEN_MPI)
    find_program(foreign_mpiexec mpiexec.hydra NO_CACHE)
  else()
    find_program(foreign_mpiexec mpiexec.openmpi NO_CACHE)
  endif()
  target_sources(functional_tests PRIVATE hybrid_test.cpp mpi_test.cpp)
  set_property(SOURCE hybrid_test.cpp PROPERTY COMPILE_DEFINITIONS
    LPF_OPEN_MPI=$<BOOL:${LPF_OPEN_MPI}>)
  set_property(SOURCE mpi_test.cpp PROPERTY COMPILE_DEFINITIONS
    LPF_OPEN_MPI=$<BOOL:${LPF_OPEN_MPI}>
    LPF_MPIEXEC="${MPIEXEC_EXECUTABLE}"
    LPF_FOREIGN_MPIEXEC="${foreign_mpiexec}")
endif()

# One ctest test each, so that ctest shows those that are skipped.
include(GoogleTest)
foreach(setup IN LISTS LPF_TEST_SETUPS)
  string(REGEX MATCH "^[^-]*" engine ${setup})
  set(filter "-Slow.*")
  if(NOT setup IN_LIST LPF_LAUNCH_SETUPS)
    string(APPEND filter ":Loading.*:Children.MayBe*:MpiLauncher.*:MpiConfiguration.*")
  endif()
  if(NOT engine STREQUAL "pthread")
    string(APPEND filter ":ThreadPool.*")
  endif()
  if(NOT engine STREQUAL "mpirma")
    string(APPEND filter ":MpiWindows.*")
  endif()
  if(NOT setup STREQUAL "hybrid-mixed")
    string(APPEND filter ":Hybrid*")
  endif()
  # These need an MPI process for each process, as the first set-up of an MPI engine has.
  if(NOT engine IN_LIST mpi_engines OR engine STREQUAL previous_engine)
    string(APPEND filter ":Mpi*")
  endif()
  set(previous_engine ${engine})
  gtest_discover_tests(functional_tests TEST_PREFIX functional.${setup}. TEST_FILTER "${filter}"
    DISCOVERY_TIMEOUT 60 PROPERTIES LABELS ${engine} ENVIRONMENT LPF_TEST_ENGINE=${setup})

  lpf_add_test(functional.${setup}.Slow ${setup} SLOW COMMAND functional_tests --gtest_filter=Slow.*)
  set_tests_properties(functional.${setup}.Slow PROPERTIES
    RUN_SERIAL ON SKIP_REGULAR_EXPRESSION "SKIPPED")
endforeach()

add_executable(pagerank_tests pagerank_test.cpp)
target_link_libraries(pagerank_tests PRIVATE lpf_test_support GTest::gtest_main)
target_compile_definitions(pagerank_tests PRIVATE
  LPF_SHARED_DATA="${PROJECT_SOURCE_DIR}/../shared/data")
add_dependencies(pagerank_tests pagerank lpfrun)

# Parsing does not depend on the engine.
lpf_add_test(pagerank.Input pthread COMMAND pagerank_tests --gtest_filter=Input.*)
foreach(setup IN LISTS LPF_TEST_SETUPS)
  foreach(suite Ranks WikiVote)
    lpf_add_test(pagerank.${setup}.${suite} ${setup}
      COMMAND pagerank_tests --gtest_filter=${suite}.*)
  endforeach()
  set_tests_properties(pagerank.${setup}.WikiVote PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED")
endforeach()

add_executable(bfs_tests bfs_test.cpp)
target_link_libraries(bfs_tests PRIVATE lpf_test_support GTest::gtest_main)
target_compile_definitions(bfs_tests PRIVATE LPF_SHARED_DATA="${PROJECT_SOURCE_DIR}/../shared/data")
add_dependencies(bfs_tests bfs lpfrun)
lpf_add_test(bfs.Input pthread COMMAND bfs_tests --gtest_filter=Input.*)
foreach(setup IN LISTS LPF_LAUNCH_SETUPS)
  foreach(suite Search WikiVote)
    lpf_add_test(bfs.${setup}.${suite} ${setup} COMMAND bfs_tests --gtest_filter=${suite}.*)
  endforeach()
  set_tests_properties(bfs.${setup}.WikiVote PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED")
endforeach()

if(FFTW_FOUND)
  add_executable(fft_tests fft_test.cpp)
  target_link_libraries(fft_tests PRIVATE
    fft_local lpf_hl lpf_test_support GTest::gmock GTest::gtest_main)
  add_dependencies(fft_tests fft lpfrun)
  foreach(setup IN LISTS LPF_LAUNCH_SETUPS)
    lpf_add_test(fft.${setup} ${setup} ENVIRONMENT LPF_MAX_PROCS=4 COMMAND fft_tests)
  endforeach()
endif()

add_executable(cg_tests cg_test.cpp)
target_link_libraries(cg_tests PRIVATE lpf_test_support GTest::gmock GTest::gtest_main)
add_dependencies(cg_tests cg lpfrun)
# Only process 0 reads the file, so one engine is enough for that.
lpf_add_test(cg.Input pthread COMMAND cg_tests --gtest_filter=Input.*)
foreach(setup IN LISTS LPF_LAUNCH_SETUPS)
  lpf_add_test(cg.${setup} ${setup} COMMAND cg_tests --gtest_filter=Solution.*)
endforeach()
