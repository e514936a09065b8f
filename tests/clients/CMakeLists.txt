# Outside programs, built unchanged against this build's pkg-config files.

set(hicr "${CMAKE_CURRENT_SOURCE_DIR}/hicr")
set(hicr_directory "${CMAKE_CURRENT_BINARY_DIR}/hicr")
add_test(NAME clients.hicr.build COMMAND "${hicr}" build "${hicr_directory}"
  "${PROJECT_SOURCE_DIR}/../shared/clients/HiCR-6eb59ea9.tar.xz" "${MPI_CXX_COMPILER}" "${PROJECT_BINARY_DIR}")
set_tests_properties(clients.hicr.build PROPERTIES
  FIXTURES_SETUP hicr LABELS "tools;slow" SKIP_RETURN_CODE 77)

# add_hicr_test(<name> <lpfrun options> [<wrapper> <argument>...])
function(add_hicr_test name options)
  add_test(NAME clients.hicr.${name}
    COMMAND ${ARGN} "${hicr}" run "${hicr_directory}" $<TARGET_FILE:lpfrun> ${options})
  set_tests_properties(clients.hicr.${name} PROPERTIES
    FIXTURES_REQUIRED hicr LABELS "tools;slow" SKIP_RETURN_CODE 77 TIMEOUT 900)
endfunction()

add_hicr_test(one-host "")
foreach(network mpimsg ofi)
  if(network IN_LIST LPF_ENGINES)
    add_hicr_test(two-hosts.${network} "-hosts;host1,host2;-network;${network}"
      "${CMAKE_CURRENT_SOURCE_DIR}/../support/with-hosts" 2)
  endif()
endforeach()
if("ibverbs" IN_LIST LPF_ENGINES)
  # Without accept4 each rank is a host of its own.
  add_hicr_test(rdma "-network;ibverbs;$<TARGET_FILE:deny_syscall>;accept4;fail"
    "${CMAKE_CURRENT_SOURCE_DIR}/../ibverbs/on-rdma" 1)
  set_property(TEST clients.hicr.rdma APPEND PROPERTY LABELS guest)
endif()
