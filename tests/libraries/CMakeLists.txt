# The libraries' suites on the harness of tests/api, built with and without the debug layer.

foreach(suite library_tests library_tests_debug)
  add_executable(${suite} bsmp_test.cpp collectives_test.cpp cpp_group_test.cpp cpp_queue_test.cpp
    cpp_test.cpp ../api/harness.cpp)
  target_include_directories(${suite} PRIVATE ../api)
  add_dependencies(${suite} lpfrun)
endforeach()
# BSPlib is the same in both builds.
target_sources(library_tests PRIVATE bsplib_memory_test.cpp bsplib_order_test.cpp bsplib_test.cpp
  sync_count_test.cpp)
target_link_options(library_tests PRIVATE LINKER:--wrap=lpf_sync)
target_link_libraries(library_tests PRIVATE lpf_hl)
target_sources(library_tests_debug PRIVATE debug_layer_test.cpp)
target_link_libraries(library_tests_debug PRIVATE lpf_hl_debug)
foreach(suite library_tests library_tests_debug)
  target_link_libraries(${suite} PRIVATE api_bytes lpf_start GTest::gtest_main)
endforeach()

set(misuse 0)
foreach(diagnostic "no captures" "never a pointer" "never a pointer" "return the result instead"
              "cannot be pointers" "of the source's type" "Shared" "never a pointer or a view"
              "must be writable" "a queue's values are copied" "of the queue's type"
              "elements of one type" "range must be writable" "cannot be the result"
              "cannot be the result")
  math(EXPR misuse "${misuse} + 1")
  add_test(NAME cpp.compile_error.${misuse} COMMAND "${CMAKE_CXX_COMPILER}" -std=c++17 -fsyntax-only
    "-I${PROJECT_SOURCE_DIR}/include" -DMISUSE=${misuse} "${CMAKE_CURRENT_SOURCE_DIR}/compile_errors.cpp")
  set_tests_properties(cpp.compile_error.${misuse} PROPERTIES LABELS tools
    PASS_REGULAR_EXPRESSION "(error|note): [^\n]*${diagnostic}")
endforeach()

add_executable(violations violations.c)
target_link_libraries(violations PRIVATE lpf_debug lpf_start)
foreach(flavour classic mcbsp)
  add_executable(bsp_${flavour} bsp_program.cpp)
  target_link_libraries(bsp_${flavour} PRIVATE bsplib lpf_start)
endforeach()
target_compile_definitions(bsp_mcbsp PRIVATE LPF_USE_MCBSP_API=1)

foreach(program bsp_statics bsp_unwinding)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE bsplib lpf_start)
endforeach()

add_executable(library_job_tests job_test.cpp)
target_link_libraries(library_job_tests PRIVATE functional_support GTest::gtest_main)
add_dependencies(library_job_tests violations bsp_classic bsp_mcbsp bsp_statics bsp_unwinding
  heat inner_product sample_sort tour)

foreach(setup IN LISTS LPF_TEST_SETUPS)
  foreach(suite library_tests library_tests_debug)
    set(command COMMAND ${suite} --gtest_brief=1)
    lpf_add_test(${suite}.${setup}.p3 ${setup} PROCESSES 3 ${command})
    if(setup STREQUAL "pthread")
      foreach(processes 1 2 10)
        lpf_add_test(${suite}.${setup}.p${processes} ${setup} PROCESSES ${processes} ${command})
      endforeach()
      lpf_add_test(${suite}.${setup}.p5 ${setup} PROCESSES 5 ${command} --gtest_filter=Cpp*)
      # Enough processes for the multicast.
      lpf_add_test(${suite}.${setup}.p33 ${setup} PROCESSES 33 ${command}
        --gtest_filter=Collectives.*Broadcast*:Collectives.*Reduc*:Cpp.Collectives*:CppGroup.Values*:CppQueue.Grows*)
    else()
      foreach(processes 1 2)
        lpf_add_test(${suite}.${setup}.p${processes} ${setup} SLOW PROCESSES ${processes} ${command}
          --gtest_filter=Cpp*)
      endforeach()
      lpf_add_test(${suite}.${setup}.p5.radix2 ${setup} SLOW PROCESSES 5
        ENVIRONMENT LPF_EXCHANGE_RADIX=2 ${command})
    endif()
  endforeach()
  set(speed SLOW)
  if(setup IN_LIST LPF_LAUNCH_SETUPS)
    set(speed "")
  endif()
  lpf_add_test(library_jobs.${setup} ${setup} ${speed} COMMAND library_job_tests --gtest_brief=1)
endforeach()
if("zero" IN_LIST LPF_ENGINES)
  foreach(suite library_tests library_tests_debug)
    lpf_add_test(${suite}.zero.p3 zero SLOW PROCESSES 3 COMMAND ${suite} --gtest_brief=1)
  endforeach()
endif()
