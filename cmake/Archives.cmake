# CPack settings for a relocatable tarball and a Debian package.

set(CPACK_GENERATOR TGZ)
find_program(LPF_DPKG_SHLIBDEPS dpkg-shlibdeps)
if(LPF_DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
else()
  list(APPEND LPF_DISABLED_FEATURES "the Debian package: no dpkg-shlibdeps found (dpkg-dev)")
endif()

set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_NAME lpf)
set(CPACK_PACKAGE_FILE_NAME "lpf-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "bulk-synchronous parallel runtime")
set(CPACK_PACKAGE_DESCRIPTION "Lightweight Parallel Foundations: the library, its headers, compiler
wrappers and launcher. Programs run on threads as it is. The other engines
and modules work once the suggested packages are installed.")
set(CPACK_STRIP_FILES ON)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "/\\.git(/|$)" "^${PROJECT_SOURCE_DIR}/build[^/]*/")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS g++)
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS clang)
endif()
if(LPF_HAVE_MPI)
  set(CPACK_LPF_MPI_FILES "${MPIEXEC_EXECUTABLE}" "${MPI_C_HEADER_DIR}/mpi.h")
endif()
set(CPACK_LPF_CHANGELOG "${PROJECT_SOURCE_DIR}/CHANGELOG.md")
set(CPACK_PRE_BUILD_SCRIPTS "${PROJECT_SOURCE_DIR}/cmake/Debian.cmake")

include(CPack)
