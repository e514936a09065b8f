add_library(lpf_support STATIC affinity.cpp backoff.cpp limits.cpp loaded_objects.cpp
  plugin_loader.cpp process_thread.cpp settings.cpp)
target_include_directories(lpf_support PUBLIC .. ../../include)
target_compile_definitions(lpf_support PUBLIC
  LPF_VERSION_TEXT="${PROJECT_VERSION}" LPF_HAVE_MPI=$<BOOL:${LPF_HAVE_MPI}>
  LPF_HAVE_VERBS=$<BOOL:${LPF_HAVE_VERBS}> LPF_HAVE_OFI=$<BOOL:${LIBFABRIC_FOUND}>
  LPF_HAVE_JOIN=$<BOOL:${LPF_HAVE_JOIN}> LPF_HAVE_VIEWS=$<BOOL:${LPF_HAVE_VIEWS}>)
target_link_libraries(lpf_support PUBLIC fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})

# Separate, so that only its users link hwloc.
if(HWLOC_FOUND)
  add_library(lpf_topology STATIC topology_hwloc.cpp)
  target_link_libraries(lpf_topology PUBLIC lpf_support PkgConfig::HWLOC)
else()
  add_library(lpf_topology STATIC topology_plain.cpp)
  target_link_libraries(lpf_topology PUBLIC lpf_support)
endif()

# Only liblpf links it, so the state exists once.
lpf_add_layer(lpf_process_state OBJECT process_state.cpp program_mpi.cpp LINK lpf_support)
