# cmake -P: checks the compiler flags for each way to name GPU architectures.
cmake_minimum_required(VERSION 3.22)
include(${CMAKE_CURRENT_LIST_DIR}/../../cmake/GpuArchitectures.cmake)
unset(ENV{CUDAARCHS})

# expect_flags(<vendor> <variable> <value> <expected flag>...)
function(expect_flags vendor variable value)
  set(${variable} ${value})
  cmake_language(CALL lpf_get_${vendor}_architecture_flags flags)
  if(NOT "${flags}" STREQUAL "${ARGN}")
    message(SEND_ERROR "${variable}=${value}: expected ${ARGN}, got ${flags}")
  endif()
endfunction()

set(code --generate-code=arch=compute)
expect_flags(cuda CMAKE_CUDA_ARCHITECTURES "" -arch=all-major)
expect_flags(cuda CMAKE_CUDA_ARCHITECTURES native -arch=native)
expect_flags(cuda CMAKE_CUDA_ARCHITECTURES 90 ${code}_90,code=sm_90 ${code}_90,code=compute_90)
expect_flags(cuda CMAKE_CUDA_ARCHITECTURES "90a-real;80-virtual"
  ${code}_90a,code=sm_90a ${code}_80,code=compute_80)
expect_flags(cuda LPF_CUDA_ARCHITECTURES sm_90 -arch=sm_90)
expect_flags(hip CMAKE_HIP_ARCHITECTURES "gfx942;gfx1100"
  --offload-arch=gfx942 --offload-arch=gfx1100)
expect_flags(hip LPF_HIP_ARCHITECTURES gfx90a --offload-arch=gfx90a)
