# Gives a project that has fetched LPF the targets of the installed package.

add_library(LPF::start ALIAS lpf_start)
add_executable(LPF::lpfrun ALIAS lpfrun)

add_library(LPF::library INTERFACE IMPORTED GLOBAL)
target_link_libraries(LPF::library INTERFACE lpf ${package_flags})
target_compile_options(LPF::library INTERFACE -fPIC ${package_flags})
# SYSTEM, as when installed; this puts the debug layer's headers first, whatever the order of linking.
target_include_directories(LPF::library SYSTEM INTERFACE
  $<TARGET_PROPERTY:lpf,INTERFACE_INCLUDE_DIRECTORIES>)

include(cmake/package/lpf-targets.cmake)
_lpf_add_public_targets(GLOBAL)
