set(setups ${LPF_TEST_SETUPS})
add_executable(lpf-soak soak.cpp)
target_link_libraries(lpf-soak PRIVATE lpf_test_support lpf_tools)
add_dependencies(lpf-soak api_tests lpfrun)
if("ibverbs" IN_LIST LPF_ENGINES)
  list(APPEND setups ibverbs)
  add_dependencies(lpf-soak verbs_mock)
endif()
list(JOIN setups "," setups)

# ENGINE, hybrid-NETWORK or ofi-PROVIDER. The verbs mock does not reach other hosts.
set(host_setups mpimsg mpirma hybrid-mpimsg)
if("ofi" IN_LIST LPF_ENGINES)
  list(APPEND host_setups ofi ofi-tcp hybrid-ofi)
endif()
list(JOIN host_setups "," host_setups)
target_compile_definitions(lpf-soak PRIVATE LPF_SETUPS="${setups}"
  LPF_HOST_SETUPS="${host_setups}" LPF_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_test(NAME soak COMMAND lpf-soak --minutes 0.5 --seed 1)
set_tests_properties(soak PROPERTIES LABELS slow)

if(LPF_HAVE_MPI)
  add_dependencies(lpf-soak progress.uneven_puts)
  add_test(NAME soak.hosts COMMAND lpf-soak --hosts 3 --jobs 24 --seed 1)
  set_tests_properties(soak.hosts PROPERTIES LABELS soak SKIP_RETURN_CODE 77)
endif()
