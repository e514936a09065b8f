# Installs the CMake package, the pkg-config files and the environment module.

if(NOT LPF_CONFIG_NAME)
  set(LPF_CONFIG_NAME "${CMAKE_BUILD_TYPE}")
endif()

# lpf_install_package_file(<file in package/> <directory below the prefix>)
function(lpf_install_package_file file directory)
  string(REGEX REPLACE "\\.in$" "" name "${file}")
  set(output "${PROJECT_BINARY_DIR}/${directory}/${name}")
  configure_file("cmake/package/${file}" "${output}" @ONLY)
  install(FILES "${output}" DESTINATION "${directory}")
endfunction()

set(package_flags -pthread)
if(LPF_SANITIZE)
  list(APPEND package_flags -fsanitize=${LPF_SANITIZE})
endif()
if(LPF_HAVE_MPI)
  set(package_mpi_compiler "${MPI_C_COMPILER}")
  set(package_mpi_includes ${MPI_C_INCLUDE_DIRS})
  set(package_mpi_definitions ${MPI_CXX_COMPILE_DEFINITIONS})
  set(package_mpi_libraries ${MPI_C_LIBRARIES})
endif()
list(JOIN package_flags " " package_flag_line)

lpf_install_package_file(lpf-config.cmake.in lib/lpf/cmake)
lpf_install_package_file(lpf-link.cmake lib/lpf/cmake)
lpf_install_package_file(lpf-targets.cmake lib/lpf/cmake)
foreach(name lpf lpf-hl lpf-bsplib lpf-noc)
  lpf_install_package_file(${name}.pc.in lib/pkgconfig)
endforeach()

include(CMakePackageConfigHelpers)
set(version_file "${PROJECT_BINARY_DIR}/lib/lpf/cmake/lpf-config-version.cmake")
# Programs for the original LPF ask for 1.0.
write_basic_package_version_file("${version_file}" COMPATIBILITY AnyNewerVersion)
install(FILES "${version_file}" DESTINATION lib/lpf/cmake)

set(module_file "${PROJECT_BINARY_DIR}/share/modulefiles/lpf/${PROJECT_VERSION}")
configure_file(cmake/package/modulefile.in "${module_file}" @ONLY)
install(FILES "${module_file}" DESTINATION share/modulefiles/lpf)
