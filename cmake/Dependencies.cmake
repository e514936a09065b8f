# Finds what we build on, and decides which engines there are (LPF_ENGINES).

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json QUIET)

set(LPF_ENGINES pthread)
set(LPF_LEFT_OUT "")

if(LPF_WITH_MPI)
  include(cmake/Mpi.cmake)
endif()
if(LPF_WITH_MPI AND MPI_FOUND)
  set(LPF_HAVE_MPI ON)
  list(APPEND LPF_ENGINES mpimsg mpirma)
elseif(LPF_WITH_MPI)
  list(APPEND LPF_LEFT_OUT "mpimsg and mpirma: no MPI found (libopenmpi-dev or libmpich-dev)")
else()
  list(APPEND LPF_LEFT_OUT "mpimsg and mpirma: LPF_WITH_MPI is off")
endif()

if(NOT nlohmann_json_FOUND)
  list(APPEND LPF_LEFT_OUT "lpfinfo --json: no nlohmann-json found (nlohmann-json3-dev)")
endif()

function(lpf_print_summary)
  list(JOIN LPF_ENGINES " " engines)
  message(STATUS "LPF engines: ${engines}")
  foreach(part IN LISTS LPF_LEFT_OUT)
    message(STATUS "Left out: ${part}")
  endforeach()
endfunction()
