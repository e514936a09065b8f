# Needs Clang, and LPF_SANITIZE=address,undefined,fuzzer-no-link.

function(add_fuzzer name library)
  add_executable(fuzz_${name} ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE ${library})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_test(NAME fuzz.${name} COMMAND fuzz_${name} -seed=1 -runs=300000 -max_len=256 -use_value_profile=1)
  set_tests_properties(fuzz.${name} PROPERTIES LABELS fuzz)
endfunction()

add_fuzzer(records "lpf_core;lpf_process_state")
if(TARGET lpf_tcp)
  add_fuzzer(tcp_bootstrap "lpf_tcp;lpf_process_state")
endif()
