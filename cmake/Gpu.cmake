# Finds the GPU toolkits. Sets LPF_GPU_VENDORS, and defines a target lpf_vendor_NAME for each.
#
# Only kernels need the vendor's compiler, so it is called by a custom command, and the project
# enables no further language.

set(LPF_HIP_ARCHITECTURES "" CACHE STRING "AMD GPUs to compile for; default: CMAKE_HIP_ARCHITECTURES")
set(LPF_CUDA_ARCHITECTURES "" CACHE STRING
  "NVIDIA GPUs to compile for; default: CMAKE_CUDA_ARCHITECTURES")
include(${CMAKE_CURRENT_LIST_DIR}/GpuArchitectures.cmake)

find_program(LPF_HIPCC hipcc HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES bin)
if(LPF_HIPCC)
  cmake_path(GET LPF_HIPCC PARENT_PATH hip_bin)
  find_path(LPF_HIP_INCLUDE_DIR hip/hip_runtime.h HINTS "${hip_bin}/../include")
  find_library(LPF_HIP_LIBRARY amdhip64 HINTS "${hip_bin}/../lib")
endif()
if(LPF_HIP_INCLUDE_DIR AND LPF_HIP_LIBRARY)
  list(APPEND LPF_GPU_VENDORS hip)
  lpf_get_hip_architecture_flags(architectures)
  set(LPF_COMPILE_hip "${CMAKE_COMMAND}" -E env HIP_PLATFORM=amd "${LPF_HIPCC}" -x hip
      ${architectures} -fPIC -DLPF_GPU_HIP)
  add_library(lpf_vendor_hip INTERFACE)
  target_compile_definitions(lpf_vendor_hip INTERFACE LPF_GPU_HIP __HIP_PLATFORM_AMD__)
  target_include_directories(lpf_vendor_hip SYSTEM INTERFACE "${LPF_HIP_INCLUDE_DIR}")
  target_link_libraries(lpf_vendor_hip INTERFACE "${LPF_HIP_LIBRARY}")
else()
  list(APPEND LPF_DISABLED_FEATURES "AMD GPUs: no HIP found (hipcc, libamdhip64-dev)")
endif()

find_package(CUDAToolkit 11.7 QUIET)
if(CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE AND TARGET CUDA::cuda_driver)
  list(APPEND LPF_GPU_VENDORS cuda)
  lpf_get_cuda_architecture_flags(architectures)
  set(LPF_COMPILE_cuda "${CUDAToolkit_NVCC_EXECUTABLE}" ${architectures}
      -Wno-deprecated-gpu-targets -Xcompiler=-fPIC -DLPF_GPU_CUDA)
  add_library(lpf_vendor_cuda INTERFACE)
  target_compile_definitions(lpf_vendor_cuda INTERFACE LPF_GPU_CUDA)
  target_link_libraries(lpf_vendor_cuda INTERFACE CUDA::cudart_static CUDA::cuda_driver)
else()
  list(APPEND LPF_DISABLED_FEATURES "NVIDIA GPUs: no CUDA toolkit 11.7 or later found")
endif()

# lpf_add_gpu_source(<target> <vendor> <source>): compiles <source> with hipcc or nvcc.
function(lpf_add_gpu_source target vendor source)
  set(object "${CMAKE_CURRENT_BINARY_DIR}/${target}.${source}.o")
  add_custom_command(OUTPUT "${object}"
    COMMAND ${LPF_COMPILE_${vendor}} -std=c++17 -O2 "-I${PROJECT_SOURCE_DIR}/src"
            "-I${PROJECT_SOURCE_DIR}/include" -c "${CMAKE_CURRENT_SOURCE_DIR}/${source}" -o "${object}"
    DEPENDS ${source} "${PROJECT_SOURCE_DIR}/src/gpu/copy.hpp" "${PROJECT_SOURCE_DIR}/src/gpu/vendor.hpp"
    VERBATIM)
  target_sources(${target} PRIVATE "${object}")
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(${target} PRIVATE lpf_vendor_${vendor})
endfunction()
