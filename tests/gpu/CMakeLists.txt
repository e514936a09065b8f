# tests/api and the tests here, on the mock and on each vendor that was found.

add_library(lpf_vendor_mock OBJECT mock.cpp ../../src/gpu/runtime.cpp ../../src/gpu/kernel.cu)
set_source_files_properties(../../src/gpu/kernel.cu PROPERTIES LANGUAGE CXX COMPILE_OPTIONS -O2)
target_compile_definitions(lpf_vendor_mock PUBLIC LPF_GPU_VENDOR_HEADER="mock.hpp")
target_include_directories(lpf_vendor_mock PUBLIC .)
target_link_libraries(lpf_vendor_mock PUBLIC lpf_support)
if("ibverbs" IN_LIST LPF_ENGINES)
  target_sources(lpf_vendor_mock PRIVATE mock_registration.cpp)
endif()

foreach(vendor mock ${LPF_GPU_VENDORS})
  add_executable(device_tests_${vendor} device_test.cpp device_mirror.cpp enqueue_test.cpp)
  target_link_libraries(device_tests_${vendor} PRIVATE api_suite lpf_hl lpf_support lpf_vendor_${vendor})
endforeach()
if("cuda" IN_LIST LPF_GPU_VENDORS)
  target_sources(device_tests_cuda PRIVATE cuda_memory_test.cpp)
  lpf_add_gpu_source(device_tests_cuda cuda delayed_fill.cu)
  add_test(NAME gpu.cuda.pytorch
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/with-gpu" $<TARGET_FILE:lpf-devices-gpu> cuda
            python3 "${CMAKE_CURRENT_SOURCE_DIR}/pytorch_test.py" $<TARGET_FILE:lpf>)
  set_tests_properties(gpu.cuda.pytorch PROPERTIES LABELS pthread SKIP_RETURN_CODE 77)
endif()
set_target_properties(device_tests_mock PROPERTIES ENABLE_EXPORTS ON)

# add_device_test(<vendor> <set-up> <processes> <memory> [<lpf_add_test option>]...)
function(add_device_test vendor setup processes memory)
  lpf_add_test(gpu.${vendor}.${setup}.${memory}.p${processes} ${setup} PROCESSES ${processes}
    ENVIRONMENT LPF_TEST_MEMORY=${memory} ${ARGN} COMMAND device_tests_${vendor} --gtest_brief=1
    --gtest_filter=Device*:Superstep.*:Overlap.*:RandomPrograms.*-*Megabytes*)
endfunction()

foreach(setup IN LISTS LPF_TEST_SETUPS)
  set(speed SLOW)
  if(setup MATCHES "^(pthread|mpimsg|hybrid-ranks)$")
    set(speed "")
  endif()
  add_device_test(mock ${setup} 2 device ${speed})
  add_device_test(mock ${setup} 3 mixed ${speed})
endforeach()
lpf_add_test(gpu.mock.without_kernel pthread PROCESSES 2
  ENVIRONMENT LPF_TEST_MEMORY=device GPU_MOCK=no_kernel
  COMMAND device_tests_mock --gtest_brief=1 --gtest_filter=Device.*:Overlap.*)
if(LPF_HAVE_MPI)
  add_device_test(mock hybrid-ranks 3 device SLOW ENVIRONMENT GPU_MOCK=no_ipc)
  add_device_test(mock zero 3 mixed SLOW)
  lpf_add_test(gpu.mock.zero.counting zero PROCESSES 2 ENVIRONMENT LPF_TEST_MEMORY=device
    COMMAND device_tests_mock --gtest_brief=1 --gtest_filter=CountingOnDevice.*)
endif()

foreach(vendor IN LISTS LPF_GPU_VENDORS)
  foreach(setup IN LISTS LPF_TEST_SETUPS)
    set(gpu_wrapper THROUGH "${CMAKE_CURRENT_SOURCE_DIR}/with-gpu" $<TARGET_FILE:lpf-devices-gpu> ${vendor})
    add_device_test(${vendor} ${setup} 2 device ${gpu_wrapper})
    add_device_test(${vendor} ${setup} 3 mixed ${gpu_wrapper})
  endforeach()
  foreach(setup pthread hybrid-ranks)
    if(setup IN_LIST LPF_TEST_SETUPS)
      lpf_add_test(gpu.${vendor}.${setup}.halo ${setup} PROCESSES 3 ${gpu_wrapper} COMMAND halo_${vendor})
      # The binomial distribution leaves half of the heat, and half of its centre's share, on process 0.
      set_tests_properties(gpu.${vendor}.${setup}.halo PROPERTIES
        PASS_REGULAR_EXPRESSION "process 0 holds 528.174 of" FAIL_REGULAR_EXPRESSION "LPF: ")
    endif()
  endforeach()
endforeach()

if("ibverbs" IN_LIST LPF_ENGINES)
  lpf_add_test(gpu.mock.rdma.registration ibverbs
    THROUGH "${CMAKE_CURRENT_SOURCE_DIR}/../ibverbs/on-rdma" 1 "${CMAKE_CURRENT_SOURCE_DIR}/registration-methods"
            "${LPF_SETUP_DIR}/ibverbs" COMMAND device_tests_mock)
  set_tests_properties(gpu.mock.rdma.registration PROPERTIES LABELS "ibverbs;guest;slow" RUN_SERIAL ON)
endif()

add_test(NAME gpu.architectures
  COMMAND "${CMAKE_COMMAND}" -P "${CMAKE_CURRENT_SOURCE_DIR}/architectures_test.cmake")
set_tests_properties(gpu.architectures PROPERTIES LABELS unit)
