find_package(rapidcheck REQUIRED)

add_library(api_library SHARED library.c)
target_link_libraries(api_library PRIVATE lpf)

# The headers in the oldest language standards that they support.
configure_file(legacy_client.c legacy_client.cpp COPYONLY)
add_library(api_legacy_client OBJECT legacy_client.c "${CMAKE_CURRENT_BINARY_DIR}/legacy_client.cpp")
set_target_properties(api_legacy_client PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF CXX_STANDARD 11)
target_compile_options(api_legacy_client PRIVATE -pedantic-errors)
target_link_libraries(api_legacy_client PRIVATE lpf)

add_library(api_bytes STATIC bytes.cpp)

# The tests that tests/gpu runs on device memory too.
add_library(api_suite OBJECT harness.cpp property_test.cpp random_program.cpp superstep_test.cpp)
target_include_directories(api_suite PUBLIC .)
target_link_libraries(api_suite PUBLIC api_bytes lpf_start GTest::gtest_main rapidcheck)
add_dependencies(api_suite lpfrun)

add_executable(api_tests allocation_test.cpp failure_test.cpp noc_test.cpp plan_failure_test.cpp
  plan_test.cpp section_test.cpp slot_test.cpp)
target_link_libraries(api_tests PRIVATE api_library api_legacy_client api_suite)

# It replaces operator new.
add_executable(plan_memory_tests harness.cpp plan_memory_test.cpp)
target_link_libraries(plan_memory_tests PRIVATE api_bytes lpf_start GTest::gtest_main)
add_dependencies(plan_memory_tests lpfrun)

# add_api_test(<set-up> <name> <processes> <GoogleTest filter> [<lpf_add_test option>]...)
function(add_api_test setup name processes filter)
  lpf_add_test(api.${setup}.${name} ${setup} PROCESSES ${processes} ${ARGN}
    COMMAND api_tests --gtest_brief=1 --gtest_filter=${filter})
endfunction()

# The set-up ofi has libfabric's best provider, which is net or tcp on a machine without a fabric.
if("ofi" IN_LIST LPF_ENGINES)
  add_api_test(ofi shm.p3 3 "-Heavy.*" ENVIRONMENT FI_PROVIDER=shm)
  add_api_test(ofi tcp.p3 3 "-Heavy.*" ENVIRONMENT FI_PROVIDER=tcp)
  add_api_test(ofi tcp.heavy 2 "Heavy.*" ENVIRONMENT FI_PROVIDER=tcp)
endif()

if("zero" IN_LIST LPF_ENGINES)
  add_executable(counting_tests counting_test.cpp harness.cpp)
  target_link_libraries(counting_tests PRIVATE api_bytes lpf_start GTest::gtest_main)
  add_dependencies(counting_tests lpfrun)
  foreach(processes 1 2 5)
    lpf_add_test(api.zero.counting.p${processes} zero PROCESSES ${processes}
      COMMAND counting_tests --gtest_brief=1)
  endforeach()
  lpf_add_test(api.zero.counting.relayed.p8 zero SLOW PROCESSES 8 ENVIRONMENT LPF_EXCHANGE_RADIX=2
    COMMAND counting_tests --gtest_brief=1)
  # Without accept4 each rank is a host of its own.
  foreach(network mpimsg ofi)
    if(network IN_LIST LPF_ENGINES)
      lpf_add_test(api.zero.counting.${network}.p3 zero PROCESSES 3
        ENVIRONMENT LPF_HYBRID_NETWORK=${network}
        COMMAND deny_syscall accept4 fail $<TARGET_FILE:counting_tests> --gtest_brief=1)
    endif()
  endforeach()
  lpf_add_test(api.zero.example zero PROCESSES 3 COMMAND counting)
  set_tests_properties(api.zero.example PROPERTIES PASS_REGULAR_EXPRESSION "^hello\n$")
  add_api_test(zero p3 3 "-Heavy.*")
  add_api_test(zero p5.radix2 5 "-Heavy.*" SLOW ENVIRONMENT LPF_EXCHANGE_RADIX=2)
  add_api_test(zero heavy 2 "Heavy.*" SLOW)
endif()

cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
math(EXPR oversubscribed_count "${cores} + 5")

foreach(setup IN LISTS LPF_TEST_SETUPS)
  foreach(processes 1 2 3)
    add_api_test(${setup} p${processes} ${processes} "-Heavy.*")
  endforeach()
  # The others have five processes below.
  set(speed SLOW)
  if(setup MATCHES "^(pthread|hybrid-ranks)$")
    set(speed "")
  endif()
  add_api_test(${setup} p${oversubscribed_count} ${oversubscribed_count} "-Heavy.*" ${speed})
  add_api_test(${setup} heavy 2 "Heavy.*")
  lpf_add_test(api.${setup}.plan_memory ${setup} PROCESSES 3 COMMAND plan_memory_tests --gtest_brief=1)
  if(setup MATCHES "^(pthread|hybrid-ranks)$")
    add_api_test(${setup} thresholds 4 "RandomPrograms.*:Superstep.*:Overlap.*:Plan.*" ENVIRONMENT
      LPF_EAGER_LIMIT=65536 LPF_RELAY_LIMIT=4096 LPF_DIRECT_EXCHANGE_LIMIT=1 LPF_EXCHANGE_RADIX=2)
  endif()
  if(setup STREQUAL "pthread")
    add_api_test(${setup} p5 5 "-Heavy.*")
    # Above the direct exchange's default limit.
    add_api_test(${setup} p19 19 "RandomPrograms.WithFewMessages:Overlap.*:Multicast.*:PlanFailure.*")
  else()
    # A small radix forces the relayed exchange at a small process count.
    add_api_test(${setup} p5.radix2 5 "-Heavy.*" ENVIRONMENT LPF_EXCHANGE_RADIX=2)
    add_api_test(${setup} p7.radix3 7 "-Heavy.*" SLOW ENVIRONMENT LPF_EXCHANGE_RADIX=3)
  endif()
endforeach()
