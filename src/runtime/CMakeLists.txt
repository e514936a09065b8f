lpf_add_layer(lpf_runtime OBJECT
  api.cpp
  api_counting.cpp
  api_debug.cpp
  api_debug_extensions.cpp
  api_gpu.cpp
  api_noc.cpp
  api_plan.cpp
  api_start.cpp
  exit_guard.cpp
  function_pointers.cpp
  job.cpp
  machine.cpp
  process_group.cpp
  runtime.cpp
  section.cpp
  worker.cpp
  LINK lpf_validator lpf_profile lpf_cost lpf_pthread lpf_topology)
if(LPF_HAVE_MPI)
  # For the type MPI_Comm alone: the library links no MPI.
  target_link_libraries(lpf_runtime PRIVATE lpf_mpi_headers)
  add_library(lpf_mpi_headers INTERFACE)
  target_include_directories(lpf_mpi_headers SYSTEM INTERFACE ${MPI_CXX_INCLUDE_DIRS})
  target_compile_definitions(lpf_mpi_headers INTERFACE ${MPI_CXX_COMPILE_DEFINITIONS})
endif()

add_library(lpf SHARED)
target_link_libraries(lpf PRIVATE lpf_runtime lpf_bsplib lpf_process_state)
target_include_directories(lpf PUBLIC ../../include)
# Threads may be in the library, and exit handlers point into it, so dlclose must leave it loaded.
target_link_options(lpf PRIVATE LINKER:-z,nodelete)
set_target_properties(lpf PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
lpf_hide_internals(lpf)
lpf_enable_lto(lpf)
lpf_install_target(lib lpf)

# What an executable links: lpf_start if it is universal, else lpf_start_ENGINE.
function(lpf_add_start target engine)
  add_library(${target} STATIC start.c)
  target_include_directories(${target} PRIVATE ..)
  target_compile_definitions(${target} PRIVATE LPF_LINKED_ENGINE="${engine}")
  target_link_libraries(${target} PUBLIC lpf)
  target_link_options(${target} INTERFACE LINKER:--wrap=main,-u,main)
  add_dependencies(${target} lpf_engines)
  lpf_install_target(lib ${target})
endfunction()
lpf_add_start(lpf_start "")
foreach(engine IN LISTS LPF_ENGINES)
  lpf_add_start(lpf_start_${engine} ${engine})
endforeach()
