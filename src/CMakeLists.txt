add_compile_options(-fno-semantic-interposition -fno-plt)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# Only names that start with lpf_, LPF_ or bsplib_ leave a shared object.
function(lpf_hide_internals target)
  set(map "${PROJECT_SOURCE_DIR}/src/runtime/exports.map")
  target_link_options(${target} PRIVATE "LINKER:--version-script=${map}")
  set_target_properties(${target} PROPERTIES LINK_DEPENDS "${map}")
endfunction()

add_custom_target(lpf_engines)

# For code that needs the process-wide state in liblpf, from archives later on the link line.
set(lpf_always_linked -Wl,--push-state,--no-as-needed lpf -Wl,--pop-state)

# lpf_add_plugin(<name> <source>...): what the library loads when it is needed.
function(lpf_add_plugin name)
  add_library(${name} MODULE ${ARGN})
  set_target_properties(${name} PROPERTIES PREFIX "")
  target_link_libraries(${name} PRIVATE ${lpf_always_linked})
  lpf_hide_internals(${name})
  lpf_enable_lto(${name})
  lpf_install_target(lib/lpf ${name})
  add_dependencies(lpf_engines ${name})
endfunction()

function(lpf_add_engine name)
  lpf_add_plugin(engine-${name} ${ARGN})
endfunction()

# lpf_add_device_list(<name> <source> <library>): the program that tells lpfinfo of its devices.
function(lpf_add_device_list name source library)
  add_executable(lpf-devices-${name} ${source})
  target_link_libraries(lpf-devices-${name} PRIVATE ${library})
  lpf_install_target(libexec/lpf lpf-devices-${name})
  add_dependencies(lpf_engines lpf-devices-${name})
endfunction()

# lpf_add_layer(<name> <STATIC or OBJECT> <source>... LINK <library>...): the target of a directory.
# .ci/check-layers has the includes that are allowed between directories.
function(lpf_add_layer name type)
  cmake_parse_arguments(PARSE_ARGV 2 layer "" "" LINK)
  add_library(${name} ${type} ${layer_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC ${layer_LINK})
  lpf_enable_lto(${name})
  if(LPF_HAVE_LTO)
    # Clang's driver reads the objects only with this option.
    target_link_options(${name} INTERFACE "$<$<CONFIG:Release>:${CMAKE_CXX_COMPILE_OPTIONS_IPO}>")
  endif()
endfunction()

foreach(directory support transport gpu core cost debug profile engines runtime libraries tools)
  add_subdirectory(${directory})
endforeach()
if(LPF_HAVE_MPI)
  add_subdirectory(MPI)
endif()
if(LPF_HAVE_JOIN)
  add_subdirectory(tcp)
endif()
