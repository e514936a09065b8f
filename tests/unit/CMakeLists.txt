add_executable(unit_tests core_test.cpp cost_test.cpp plan_test.cpp protocol_test.cpp
  rail_probe_test.cpp ring_channel_test.cpp simulation.cpp support_test.cpp thread_launcher_test.cpp
  topology_test.cpp)
target_compile_definitions(unit_tests PRIVATE LPF_HAVE_HWLOC=$<BOOL:${HWLOC_FOUND}>)
target_link_libraries(unit_tests PRIVATE
  lpf_core lpf_process_state lpf_pthread lpf_rails lpf_cost lpf_tools_lpfrun
  lpf_test_support GTest::gtest_main)
lpf_enable_lto(unit_tests)
add_test(NAME unit COMMAND unit_tests --gtest_brief=1)
set_tests_properties(unit PROPERTIES LABELS unit)
