# lpf.hpp against hand-written C on the same API, and its queue against MPI.

add_executable(lpf-cpp-ratios handwritten.c ratios.cpp)
target_include_directories(lpf-cpp-ratios PRIVATE ..)
target_link_libraries(lpf-cpp-ratios PRIVATE lpf_hl lpf_start lpf_support)

if(LPF_HAVE_MPI)
  add_executable(lpf-queue-mpi queue_mpi.cpp)
  target_include_directories(lpf-queue-mpi PRIVATE ..)
  target_link_libraries(lpf-queue-mpi PRIVATE lpf_start lpf_support MPI::MPI_CXX)
endif()
