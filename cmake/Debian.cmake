# Run by cpack on the staged files. CPack's own call of dpkg-shlibdeps would list the libraries of
# the plug-ins under Depends; this script lists them under Suggests.

if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()

set(prefix "${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX}")

# lpf_query_dependencies(<variable> <argument of dpkg-shlibdeps>...)
function(lpf_query_dependencies variable)
  # dpkg-shlibdeps needs the layout of a source package, and finds liblpf in its shlibs.local.
  set(source "${CPACK_TOPLEVEL_DIRECTORY}/shlibdeps")
  file(WRITE "${source}/debian/control" "")
  file(WRITE "${source}/debian/shlibs.local" "liblpf ${CPACK_PACKAGE_VERSION_MAJOR} lpf\n")
  file(MAKE_DIRECTORY "${CPACK_TEMPORARY_DIRECTORY}/DEBIAN")
  execute_process(COMMAND dpkg-shlibdeps -O -xlpf --warnings=0 ${ARGN} WORKING_DIRECTORY "${source}"
    OUTPUT_VARIABLE line OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  file(REMOVE_RECURSE "${CPACK_TEMPORARY_DIRECTORY}/DEBIAN")
  string(REPLACE "shlibs:Depends=" "" line "${line}")
  string(REPLACE ", " ";" packages "${line}")
  set(${variable} ${packages} PARENT_SCOPE)
endfunction()

file(GLOB core_files "${prefix}/bin/*" "${prefix}/lib/liblpf.so" "${prefix}/libexec/lpf/*")
file(GLOB optional_files "${prefix}/lib/lpf/*.so" "${prefix}/libexec/lpf/lpf-devices-*"
  "${prefix}/libexec/lpf/lpf-check-ranks*")
list(REMOVE_ITEM core_files ${optional_files})
# The build machine may lack NVIDIA's driver.
list(FILTER optional_files EXCLUDE REGEX "/gpu-cuda\\.so$")

lpf_query_dependencies(depends ${core_files})
list(JOIN depends ", " CPACK_DEBIAN_PACKAGE_DEPENDS)

list(TRANSFORM depends REPLACE "^([^ ]+).*" "-x\\1" OUTPUT_VARIABLE exclude_options)
lpf_query_dependencies(suggests --ignore-missing-info ${exclude_options} ${optional_files})
foreach(file IN LISTS CPACK_LPF_MPI_FILES)
  file(REAL_PATH "${file}" file)
  execute_process(COMMAND dpkg-query --search "${file}" OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:]+" owner "${owner}")
  list(APPEND suggests ${owner})
endforeach()
list(JOIN suggests ", " CPACK_DEBIAN_PACKAGE_SUGGESTS)

# The maintainer is whoever makes the package, identified as by Debian's own tools.
if(NOT CPACK_PACKAGE_CONTACT)
  execute_process(COMMAND id -un OUTPUT_VARIABLE name OUTPUT_STRIP_TRAILING_WHITESPACE)
  cmake_host_system_information(RESULT host QUERY FQDN)
  set(address "${name}@${host}")
  if(NOT "$ENV{DEBFULLNAME}" STREQUAL "")
    set(name "$ENV{DEBFULLNAME}")
  endif()
  if(NOT "$ENV{DEBEMAIL}" STREQUAL "")
    set(address "$ENV{DEBEMAIL}")
  endif()
  if(NOT address MATCHES "<")
    set(address "${name} <${address}>")
  endif()
  set(CPACK_PACKAGE_CONTACT "${address}")
endif()

# Every search path has /usr already.
file(REMOVE_RECURSE "${prefix}/share/modulefiles")

file(MAKE_DIRECTORY "${prefix}/share/doc/lpf")
file(COPY_FILE "${CPACK_LPF_CHANGELOG}" "${prefix}/share/doc/lpf/changelog")
file(GLOB documents "${prefix}/share/man/man1/*.1" "${prefix}/share/doc/lpf/changelog")
execute_process(COMMAND gzip -9n ${documents} COMMAND_ERROR_IS_FATAL ANY)
