lpf_add_layer(lpf_gpu STATIC batch.cpp ipc_cache.cpp vendors.cpp LINK lpf_support)

foreach(vendor IN LISTS LPF_GPU_VENDORS)
  lpf_add_plugin(gpu-${vendor} runtime.cpp)
  lpf_add_gpu_source(gpu-${vendor} ${vendor} kernel.cu)
  target_link_libraries(gpu-${vendor} PRIVATE lpf_support)
  # The path of CUDA's stub must not stay in the module.
  set_target_properties(gpu-${vendor} PROPERTIES INSTALL_RPATH_USE_LINK_PATH OFF)
endforeach()

lpf_add_device_list(gpu "list_devices.cpp;vendors.cpp" lpf_support)
