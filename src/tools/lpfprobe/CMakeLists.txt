add_executable(lpf-probe probe_job.cpp)
target_compile_definitions(lpf-probe PRIVATE LPF_HAVE_JSON=$<BOOL:${nlohmann_json_FOUND}>)
target_link_libraries(lpf-probe PRIVATE
  lpf_tools lpf_cost lpf_start $<TARGET_NAME_IF_EXISTS:nlohmann_json::nlohmann_json>)
lpf_install_target(libexec/lpf lpf-probe)

add_executable(lpfprobe main.cpp)
target_link_libraries(lpfprobe PRIVATE lpf_tools)
add_dependencies(lpfprobe lpfrun lpf-probe)
lpf_install_target(bin lpfprobe)
