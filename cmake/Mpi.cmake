# Finds one MPI whose compilers and launcher belong together. Sets MPI_FOUND, LPF_OPEN_MPI,
# LPF_MPIEXEC_VERSION and LPF_MPIEXEC_MODIFICATION_TIME.
#
# FindMPI searches for each program separately, and so pairs mpicc.mpich with Debian's default
# mpiexec. This file derives all three from the one that the user gave, or else from mpicc.

# Resolves a link of Debian's "alternatives" system, whose target may change later.
function(lpf_resolve_program variable)
  find_program(program NAMES "${${variable}}" NO_CACHE)
  if(IS_SYMLINK "${program}")
    file(READ_SYMLINK "${program}" link)
    if(link MATCHES "^/etc/alternatives/")
      file(READ_SYMLINK "${link}" program)
    endif()
  endif()
  if(NOT program)
    message(FATAL_ERROR "${variable}: there is no program '${${variable}}'")
  endif()
  # An enclosing project's cache entry is not modified.
  if(PROJECT_IS_TOP_LEVEL)
    set(${variable} "${program}" CACHE FILEPATH "Part of the MPI that LPF uses" FORCE)
  endif()
endfunction()

function(lpf_select_mpi_programs)
  set(variables MPI_C_COMPILER MPI_CXX_COMPILER MPIEXEC_EXECUTABLE)
  set(names mpicc mpicxx mpiexec)
  if(NOT MPI_C_COMPILER AND NOT MPI_CXX_COMPILER AND NOT MPIEXEC_EXECUTABLE)
    find_program(MPI_C_COMPILER "mpicc${MPI_EXECUTABLE_SUFFIX}"
                 HINTS ${MPI_HOME} ENV MPI_HOME ENV I_MPI_ROOT PATH_SUFFIXES bin)
  endif()
  foreach(variable IN LISTS variables)
    if(${variable})
      lpf_resolve_program(${variable})
      list(APPEND given_programs "${${variable}}")
    endif()
  endforeach()
  list(POP_FRONT given_programs first_program)
  if(first_program MATCHES "^(.*/)mpi(cc|cxx|c\\+\\+|exec|run)([^/]*)$")
    foreach(variable name IN ZIP_LISTS variables names)
      set(sibling "${CMAKE_MATCH_1}${name}${CMAKE_MATCH_3}")
      if(NOT ${variable} AND EXISTS "${sibling}")
        set(${variable} "${sibling}" CACHE FILEPATH "Part of the MPI that LPF uses" FORCE)
      endif()
    endforeach()
  endif()
endfunction()

lpf_select_mpi_programs()
if(PROJECT_IS_TOP_LEVEL)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI 3.0 QUIET COMPONENTS C CXX)
else()
  # MPI_CXX_SKIP_MPICXX, and even a second search, would change the enclosing project's MPI
  # settings.
  if(NOT (MPI_FOUND AND MPI_C_FOUND))
    find_package(MPI 3.0 QUIET COMPONENTS C)
  endif()
  set(MPI_CXX_INCLUDE_DIRS ${MPI_C_INCLUDE_DIRS})
  set(MPI_CXX_COMPILE_DEFINITIONS MPICH_SKIP_MPICXX OMPI_SKIP_MPICXX)
endif()

if(MPI_FOUND)
  include(CheckSymbolExists)
  include(CMakePushCheckState)
  cmake_push_check_state(RESET)
  set(CMAKE_REQUIRED_LIBRARIES MPI::MPI_C)
  set(CMAKE_REQUIRED_QUIET ON)
  check_symbol_exists(OPEN_MPI mpi.h LPF_OPEN_MPI)
  cmake_pop_check_state()

  # lpfrun identifies the launcher by this line, and queries it again if the file changes.
  execute_process(COMMAND "${MPIEXEC_EXECUTABLE}" --version INPUT_FILE /dev/null TIMEOUT 20
                  OUTPUT_VARIABLE version_output ERROR_VARIABLE version_errors)
  string(REGEX MATCH "[^\n]+" LPF_MPIEXEC_VERSION "${version_output}${version_errors}")
  # Not by file(TIMESTAMP), which SOURCE_DATE_EPOCH overrides. A failed query is not final.
  if(version_output)
    execute_process(COMMAND stat -L -c %Y "${MPIEXEC_EXECUTABLE}"
                    OUTPUT_VARIABLE LPF_MPIEXEC_MODIFICATION_TIME OUTPUT_STRIP_TRAILING_WHITESPACE)
  endif()
  if((LPF_OPEN_MPI AND LPF_MPIEXEC_VERSION MATCHES "HYDRA|Intel.R. MPI") OR
     (NOT LPF_OPEN_MPI AND LPF_MPIEXEC_VERSION MATCHES "Open MPI|OpenRTE"))
    message(FATAL_ERROR "${MPIEXEC_EXECUTABLE} belongs to another MPI than the one found for "
                        "${MPI_C_COMPILER}. To change MPI, use bootstrap.sh --reconfig.")
  endif()
endif()
