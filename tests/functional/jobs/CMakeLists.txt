# The programs that the tests launch. They are found by name in this directory.

add_library(job_common STATIC job.c)
target_link_libraries(job_common PUBLIC lpf)
add_library(job_main OBJECT main.c)
target_link_libraries(job_main PRIVATE lpf)
add_library(job_plain OBJECT plain.cpp)
target_link_libraries(job_plain PUBLIC job_common)
add_custom_target(jobs)

# add_job(<name> <library>...): an executable of job_main(), wherever that is defined.
function(add_job name)
  add_executable(job.${name} $<TARGET_OBJECTS:job_main>)
  set_target_properties(job.${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(job.${name} PRIVATE ${ARGN})
  add_dependencies(jobs job.${name})
endfunction()

# add_job_library(<name> <library>...): lib<name>.so, with a job_main() for the loader.
function(add_job_library name)
  add_library(job.lib${name} SHARED)
  set_target_properties(job.lib${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(job.lib${name} PRIVATE ${ARGN})
  add_dependencies(jobs job.lib${name})
endfunction()

add_executable(loader loader.c)
target_link_libraries(loader PRIVATE ${CMAKE_DL_LIBS})
add_executable(deny_syscall deny_syscall.c)
add_dependencies(jobs deny_syscall loader)

add_job(scenario job_common lpf_test_support lpf_start)
target_sources(job.scenario PRIVATE scenario.cpp scenario_allocation.cpp scenario_faults.cpp scenario_resources.cpp)

add_library(slow_destructor SHARED slow_destructor.cpp)
add_job(lifetime job_common slow_destructor lpf_start)
target_sources(job.lifetime PRIVATE lifetime.cpp)

add_job(thread_pool job_common bsplib lpf_start)
target_sources(job.thread_pool PRIVATE thread_pool.cpp)

# plugins/BUILD_ID/VERSION has a libplugin.so and the libdependency.so that it needs.
add_job(plugin_host job_common lpf_start ${CMAKE_DL_LIBS})
target_sources(job.plugin_host PRIVATE plugin_host.cpp)
foreach(build_id none sha1)
  foreach(version 1 2)
    set(suffix ${build_id}_${version})
    foreach(name plugin dependency)
      add_library(job.${name}_${suffix} SHARED ${name}.c)
      target_compile_definitions(job.${name}_${suffix} PRIVATE VERSION=${version})
      target_link_options(job.${name}_${suffix} PRIVATE LINKER:--build-id=${build_id})
      set_target_properties(job.${name}_${suffix} PROPERTIES OUTPUT_NAME ${name}
        LIBRARY_OUTPUT_DIRECTORY plugins/${build_id}/${version}
        BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN")
    endforeach()
    target_link_libraries(job.plugin_${suffix} PRIVATE job.dependency_${suffix} job_common)
    add_dependencies(jobs job.plugin_${suffix})
  endforeach()
endforeach()

add_job(plain job_plain lpf_start -pie)
add_job(plain_stripped job_plain lpf_start -pie -s)
add_job(plain_fixed job_plain lpf_start -no-pie)
add_job_library(plain job_plain)
add_job(plain_shared job.libplain lpf_start)

if(LPF_HAVE_MPI)
  foreach(engine IN LISTS mpi_engines)
    add_job(plain_${engine} job_plain lpf_start_${engine})
  endforeach()

  add_job(plain_failing_windows job_plain lpf_start MPI::MPI_C)
  target_sources(job.plain_failing_windows PRIVATE failing_windows.c)
  add_job(plain_late_finalize job_plain lpf_start MPI::MPI_C)
  target_sources(job.plain_late_finalize PRIVATE late_finalize.c)

  add_library(job_mpi_host OBJECT mpi_host.c)
  target_link_libraries(job_mpi_host PUBLIC job_common MPI::MPI_C)
  add_job_library(mpi_host job_mpi_host)
  add_job(mpi_host_auto_init job_mpi_host lpf_start)
  add_job(mpi_host job_mpi_host lpf_start)
  target_sources(job.mpi_host PRIVATE no_auto_initialize.c)
endif()
