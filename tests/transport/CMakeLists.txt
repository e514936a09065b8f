# The contract of transport/transport.hpp, on every engine and without the core.

add_executable(transport_tests conformance_test.cpp harness.cpp)
target_link_libraries(transport_tests PRIVATE -Wl,--push-state,--no-as-needed lpf -Wl,--pop-state lpf_pthread GTest::gtest)
target_compile_definitions(transport_tests PRIVATE LPF_PLUGIN_DIRECTORY="${LPF_LIB_DIR}/lpf")
lpf_enable_lto(transport_tests)
add_dependencies(transport_tests lpf_engines lpfrun)

add_executable(rail_plan_tests rail_plan_test.cpp)
target_link_libraries(rail_plan_tests PRIVATE lpf_rail_plan GTest::gtest_main)
lpf_enable_lto(rail_plan_tests)
add_test(NAME transport.rail_plan COMMAND rail_plan_tests)
set_tests_properties(transport.rail_plan PROPERTIES LABELS unit)

# It verifies large messages, for the tests of several devices. They ignore its times.
add_executable(link_bandwidth ../../bench/link_bandwidth.cpp)
target_link_libraries(link_bandwidth PRIVATE lpf_start lpf_support)

# add_transport_test(<set-up> <name> [<lpf_add_test option>]...)
function(add_transport_test setup name)
  lpf_add_test(transport.${name} ${setup} PROCESSES 3 ${ARGN} COMMAND transport_tests --gtest_brief=1)
endfunction()

foreach(setup IN LISTS LPF_TEST_SETUPS)
  add_transport_test(${setup} ${setup})
endforeach()
if("ofi" IN_LIST LPF_ENGINES)
  foreach(provider shm tcp)
    add_transport_test(ofi ofi.${provider} ENVIRONMENT FI_PROVIDER=${provider})
  endforeach()
endif()
if("ibverbs" IN_LIST LPF_ENGINES)
  add_transport_test(ibverbs ibverbs.mock ENVIRONMENT VERBS_MOCK=mock0
    THROUGH "${CMAKE_CURRENT_BINARY_DIR}/../ibverbs/with-mock")
  add_transport_test(ibverbs ibverbs.mock.rails
    ENVIRONMENT "VERBS_MOCK=a,delays_writes b,delays_writes,network=1 c,delays_writes,network=2"
    THROUGH "${CMAKE_CURRENT_BINARY_DIR}/../ibverbs/with-mock")
  add_transport_test(ibverbs ibverbs.rdma THROUGH "${CMAKE_CURRENT_SOURCE_DIR}/../ibverbs/on-rdma" 1)
  set_tests_properties(transport.ibverbs.rdma PROPERTIES LABELS "ibverbs;guest;slow" RUN_SERIAL ON)
endif()
