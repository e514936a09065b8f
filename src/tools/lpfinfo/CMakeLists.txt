add_library(lpf_tools_lpfinfo STATIC
  findings.cpp host_properties.cpp schedule.cpp sections.cpp test_channel.cpp)
target_link_libraries(lpf_tools_lpfinfo PUBLIC lpf_tools lpf)

add_executable(lpf-self-test self_test.cpp)
target_link_libraries(lpf-self-test PRIVATE lpf_tools_lpfinfo lpf_start)
lpf_install_target(libexec/lpf lpf-self-test)

add_executable(lpfinfo main.cpp check.cpp self_test_job.cpp)
target_compile_definitions(lpfinfo PRIVATE LPF_HAVE_JSON=$<BOOL:${nlohmann_json_FOUND}>)
target_link_libraries(lpfinfo PRIVATE
  lpf_tools $<TARGET_NAME_IF_EXISTS:nlohmann_json::nlohmann_json>)
add_dependencies(lpfinfo lpfrun lpf-self-test lpf_engines)
lpf_install_target(bin lpfinfo)

if(LPF_HAVE_MPI)
  add_executable(lpf-check-ranks check_ranks.cpp)
  target_link_libraries(lpf-check-ranks PRIVATE lpf_tools_lpfinfo lpf_mpi_headers MPI::MPI_C)
  lpf_install_target(libexec/lpf lpf-check-ranks)
  add_dependencies(lpfinfo lpf-check-ranks)
endif()
