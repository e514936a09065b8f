add_library(ofi_shim_objects OBJECT shim.cpp)
set_target_properties(ofi_shim_objects PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(ofi_shim_objects PUBLIC PkgConfig::LIBFABRIC ${CMAKE_DL_LIBS})
# It is preloaded into programs that have no sanitizer too.
target_compile_options(ofi_shim_objects PRIVATE -fno-sanitize=all)

add_executable(ofi_provider_tests provider_test.cpp)
target_link_libraries(ofi_provider_tests PRIVATE ofi_shim_objects lpf_ofi GTest::gtest_main)
lpf_enable_lto(ofi_provider_tests)
gtest_discover_tests(ofi_provider_tests TEST_PREFIX ofi. DISCOVERY_TIMEOUT 60 PROPERTIES LABELS ofi)

if("ofi" IN_LIST LPF_ENGINES)
  add_library(ofi_shim MODULE)
  target_link_libraries(ofi_shim PRIVATE ofi_shim_objects)
  target_link_options(ofi_shim PRIVATE -fno-sanitize=all)

  add_executable(ofi_job_tests job_test.cpp)
  target_link_libraries(ofi_job_tests PRIVATE functional_support GTest::gtest_main)
  add_dependencies(ofi_job_tests ofi_shim link_bandwidth progress.full_socket transport_tests)
  set(quick_tests Shim.*:Hosts.Large*)
  gtest_discover_tests(ofi_job_tests TEST_PREFIX ofi. TEST_FILTER ${quick_tests}
    DISCOVERY_TIMEOUT 60 PROPERTIES LABELS ofi)
  lpf_add_test(ofi.hosts ofi SLOW COMMAND ofi_job_tests --gtest_filter=-${quick_tests})
endif()
