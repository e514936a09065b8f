add_library(lpf_tools_lpfrun STATIC channel.cpp dialects.cpp launch.cpp run_options.cpp)
target_link_libraries(lpf_tools_lpfrun PUBLIC lpf_tools)

add_executable(lpf-rank rank_wrapper.cpp)
target_link_libraries(lpf-rank PRIVATE lpf_tools_lpfrun)
lpf_install_target(libexec/lpf lpf-rank)

add_executable(lpfrun main.cpp)
target_link_libraries(lpfrun PRIVATE lpf_tools_lpfrun lpf_topology)
add_dependencies(lpfrun lpf-rank)
lpf_install_target(bin lpfrun)

file(MAKE_DIRECTORY "${LPF_BIN_DIR}")
file(CREATE_LINK lpfrun "${LPF_BIN_DIR}/bsprun" SYMBOLIC)
install(FILES "${LPF_BIN_DIR}/bsprun" DESTINATION bin)
