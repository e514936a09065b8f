cmake_minimum_required(VERSION 3.13)
project(package C)

find_package(lpf REQUIRED)
find_package(lpf REQUIRED)
file(WRITE "${PROJECT_BINARY_DIR}/lpfrun" "${LPF_LPFRUN}")

foreach(engine IN LISTS LPF_ENGINES)
  add_executable(for_${engine} with_handle.c)
  target_link_lpf(for_${engine} ENGINE ${engine} BSPLIB PRIVATE})
endforeach()
add_executable(universal with_handle.c)
target_link_lpf(universal BSPLIB)

add_executable(modern with_handle.c)
target_link_libraries(modern PRIVATE LPF::hl)
add_custom_command(TARGET modern POST_BUILD COMMAND LPF::lpfrun -n 2 $<TARGET_FILE:modern> VERBATIM)
add_executable(checked ../missing_sync.c)
target_link_libraries(checked PRIVATE LPF::lpf LPF::debug)

if(MPI_C_COMPILER)
  find_package(MPI REQUIRED)
endif()
