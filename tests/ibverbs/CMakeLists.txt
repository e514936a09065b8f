add_library(verbs_mock MODULE mock.cpp mock_config.cpp)
target_include_directories(verbs_mock SYSTEM PRIVATE ${IBVERBS_INCLUDE_DIRS})
target_link_libraries(verbs_mock PRIVATE PkgConfig::HWLOC ${CMAKE_DL_LIBS})
# It is preloaded into programs that have no sanitizer too.
target_compile_options(verbs_mock PRIVATE -fno-sanitize=all)
target_link_options(verbs_mock PRIVATE -fno-sanitize=all
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/mock.map")
configure_file(with-mock with-mock COPYONLY)

add_executable(verbs_tests verbs_test.cpp)
target_link_libraries(verbs_tests PRIVATE functional_support GTest::gtest_main)
add_dependencies(verbs_tests verbs_mock link_bandwidth lpfinfo)

# Limits and faults that Soft-RoCE cannot emulate.
set(with_mock "${CMAKE_CURRENT_BINARY_DIR}/with-mock")
set(low_limits
  VERBS_MOCK=mock0,max_queue_depth=16,max_cq_entries=40,max_inline_size=0,max_message_size=50000)
lpf_add_test(ibverbs.mock.faults ibverbs COMMAND verbs_tests --gtest_filter=MockDevice.*)
lpf_add_test(ibverbs.mock.low-limits ibverbs PROCESSES 3 ENVIRONMENT ${low_limits}
  THROUGH ${with_mock} COMMAND api_tests --gtest_brief=1 --gtest_filter=-Heavy.*)
lpf_add_test(ibverbs.mock.low-limits.heavy ibverbs PROCESSES 2 ENVIRONMENT ${low_limits}
  THROUGH ${with_mock} COMMAND api_tests --gtest_brief=1 --gtest_filter=Heavy.*)
lpf_add_test(ibverbs.mock.memlock ibverbs PROCESSES 2
  ENVIRONMENT VERBS_MOCK=mock0,memlock=65536
  THROUGH ${with_mock} COMMAND api_tests --gtest_brief=1 --gtest_filter=-Heavy.*)

# Without accept4 each rank is a host of its own, so its threads reach the other ranks by verbs.
add_dependencies(verbs_tests jobs transport_tests)
set(shared_queue_pairs LPF_HYBRID_NETWORK=ibverbs LPF_INFINIBAND_MAX_QUEUE_PAIRS=0)
set(apart deny_syscall accept4 fail)
set(light_api_tests $<TARGET_FILE:api_tests> --gtest_brief=1 --gtest_filter=-Heavy.*)
lpf_add_test(ibverbs.mock.shared.transport hybrid-mixed PROCESSES 5
  ENVIRONMENT ${shared_queue_pairs} VERBS_MOCK=mock0 THROUGH ${with_mock}
  COMMAND ${apart} $<TARGET_FILE:transport_tests> --gtest_brief=1)
lpf_add_test(ibverbs.mock.shared.api hybrid-mixed PROCESSES 4
  ENVIRONMENT ${shared_queue_pairs} ${low_limits} THROUGH ${with_mock}
  COMMAND ${apart} ${light_api_tests})
lpf_add_test(ibverbs.mock.shared.memlock hybrid-mixed SLOW PROCESSES 5
  ENVIRONMENT ${shared_queue_pairs} VERBS_MOCK=mock0,memlock=262144 THROUGH ${with_mock}
  COMMAND ${apart} ${light_api_tests})

lpf_add_test(ibverbs.mock.counting zero PROCESSES 3 ENVIRONMENT LPF_HYBRID_NETWORK=ibverbs ${low_limits}
  THROUGH ${with_mock} COMMAND ${apart} $<TARGET_FILE:counting_tests> --gtest_brief=1)

# Each device is on a network of its own, and a write is not yet visible when it completes.
set(two_rails "VERBS_MOCK=a,delays_writes b,delays_writes,network=1")
lpf_add_test(ibverbs.mock.rails.api ibverbs SLOW PROCESSES 3 ENVIRONMENT ${two_rails}
  THROUGH ${with_mock} COMMAND api_tests --gtest_brief=1)
lpf_add_test(ibverbs.mock.rails.shared.transport hybrid-mixed SLOW PROCESSES 5
  ENVIRONMENT ${shared_queue_pairs} ${two_rails} THROUGH ${with_mock}
  COMMAND ${apart} $<TARGET_FILE:transport_tests> --gtest_brief=1)

# The real stack.
set(on_rdma "${CMAKE_CURRENT_SOURCE_DIR}/on-rdma")
set(api_suite "${CMAKE_CURRENT_SOURCE_DIR}/api-suite" "${LPF_SETUP_DIR}/ibverbs")
lpf_add_test(ibverbs.rdma.api ibverbs THROUGH ${on_rdma} 1 ${api_suite} COMMAND api_tests -Heavy.* 2)
lpf_add_test(ibverbs.rdma.api.more ibverbs SLOW
  THROUGH ${on_rdma} 1 ${api_suite} COMMAND api_tests -Heavy.* 1 3)
lpf_add_test(ibverbs.rdma.api.heavy ibverbs SLOW
  THROUGH ${on_rdma} 1 ${api_suite} COMMAND api_tests Heavy.* 2)
lpf_add_test(ibverbs.rdma.shared hybrid-mixed SLOW PROCESSES 4 ENVIRONMENT ${shared_queue_pairs}
  THROUGH ${on_rdma} 1 COMMAND ${apart} $<TARGET_FILE:api_tests> --gtest_brief=1
  --gtest_filter=Overlap.*:RandomPrograms.WithLargeMessages)
lpf_add_test(ibverbs.rdma.counting zero SLOW PROCESSES 2 ENVIRONMENT LPF_HYBRID_NETWORK=ibverbs
  THROUGH ${on_rdma} 1 COMMAND ${apart} $<TARGET_FILE:counting_tests> --gtest_brief=1)
lpf_add_test(ibverbs.rdma.jobs ibverbs SLOW THROUGH ${on_rdma} 1
  COMMAND verbs_tests --gtest_filter=Device.*)
lpf_add_test(ibverbs.rdma.two-guests ibverbs SLOW THROUGH ${on_rdma} 2
  COMMAND verbs_tests --gtest_filter=TwoGuests.*)
lpf_add_test(ibverbs.rdma.two-devices ibverbs SLOW THROUGH ${on_rdma} --two-devices 1
  COMMAND verbs_tests --gtest_filter=TwoDevices.*)
if("ofi" IN_LIST LPF_ENGINES)
  lpf_add_test(ofi.rdma.api ofi SLOW PROCESSES 2 ENVIRONMENT FI_PROVIDER=verbs THROUGH ${on_rdma} 1
    COMMAND api_tests --gtest_brief=1 --gtest_filter=-Heavy.*)
endif()
foreach(suite library_tests library_tests_debug)
  lpf_add_test(ibverbs.rdma.${suite} ibverbs SLOW THROUGH ${on_rdma} 1 ${api_suite} COMMAND ${suite} * 2)
endforeach()
if(TARGET lpf-verbs-counts)
  lpf_add_test(ibverbs.rdma.counts ibverbs SLOW PROCESSES 2 THROUGH ${on_rdma} 1
    COMMAND lpf-verbs-counts)
  lpf_add_test(ibverbs.mock.counts ibverbs PROCESSES 2
    ENVIRONMENT VERBS_MOCK=mock0,max_queue_depth=16
    THROUGH ${with_mock} COMMAND lpf-verbs-counts)
endif()

get_property(tests DIRECTORY PROPERTY TESTS)
list(FILTER tests INCLUDE REGEX "\\.rdma\\.")
set_tests_properties(${tests} PROPERTIES LABELS "ibverbs;guest;slow" RUN_SERIAL ON)
set_tests_properties(ibverbs.rdma.api PROPERTIES LABELS "ibverbs;guest")
