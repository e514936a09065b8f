# The build tree has the layout of the installed one (bin, include, lib, lib/lpf, libexec/lpf), so
# the tools and the library find each other by relative paths in both, wherever they are moved.

set(LPF_BIN_DIR "${PROJECT_BINARY_DIR}/bin")
set(LPF_LIB_DIR "${PROJECT_BINARY_DIR}/lib")
set(LPF_LIBEXEC_DIR "${PROJECT_BINARY_DIR}/libexec/lpf")

file(GLOB public_headers CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}"
     "${PROJECT_SOURCE_DIR}/include/*/*.h*")
foreach(header IN LISTS public_headers)
  configure_file(${header} ${header} COPYONLY)
endforeach()
foreach(header calls.h core.h)
  configure_file(include/debug/lpf/${header} include/lpf/debug/lpf/${header} COPYONLY)
endforeach()
install(DIRECTORY include/ DESTINATION include PATTERN debug EXCLUDE)
install(DIRECTORY include/debug DESTINATION include/lpf)

# Builds every installed target.
add_custom_target(lpf_installed)

# lpf_install_target(<directory below the prefix> <target>...): builds the targets there and installs them.
# Installation does not modify them, so a build directory can be its own prefix.
function(lpf_install_target directory)
  cmake_path(SET lib "/lib")
  cmake_path(RELATIVE_PATH lib BASE_DIRECTORY "/${directory}")
  # A generator expression keeps multi-config generators from adding a subdirectory.
  set(output_directory "$<1:${PROJECT_BINARY_DIR}/${directory}>")
  set_target_properties(${ARGN} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${output_directory}"
    LIBRARY_OUTPUT_DIRECTORY "${output_directory}"
    ARCHIVE_OUTPUT_DIRECTORY "${output_directory}"
    INSTALL_RPATH "$ORIGIN/${lib}"
    INSTALL_RPATH_USE_LINK_PATH ON
    BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS ${ARGN} DESTINATION "${directory}")
  add_dependencies(lpf_installed ${ARGN})
endfunction()
