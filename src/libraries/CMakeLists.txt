# The libraries above the core: static, so that each can be built with and without the debug layer.

# Part of liblpf, since it uses the message queue directly.
add_subdirectory(bsplib)

add_library(lpf_debug STATIC archive_stub.c)
target_include_directories(lpf_debug BEFORE INTERFACE "${PROJECT_SOURCE_DIR}/include/debug")
target_link_libraries(lpf_debug PUBLIC lpf)

add_library(bsplib STATIC archive_stub.c)
target_include_directories(bsplib INTERFACE "${PROJECT_SOURCE_DIR}/include/bsp")
target_link_libraries(bsplib PUBLIC lpf)

foreach(library lpf_hl lpf_hl_debug)
  add_library(${library} STATIC bsmp.c collectives/data_movement.c collectives/group.c
    collectives/reductions.c)
  target_include_directories(${library} PRIVATE ..)
endforeach()
target_link_libraries(lpf_hl PUBLIC lpf)
target_link_libraries(lpf_hl_debug PUBLIC lpf_debug)
# Its calls pass __FILE__, which must not name the directory in which LPF was built.
target_compile_options(lpf_hl_debug PRIVATE "-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=")

lpf_install_target(lib bsplib lpf_debug lpf_hl lpf_hl_debug)
