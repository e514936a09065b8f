lpf_add_layer(lpf_mpi STATIC communicator.cpp endpoint.cpp
  LINK lpf_transport lpf_mpi_headers MPI::MPI_C)

lpf_add_plugin(bootstrap-mpi mpi_bootstrap.cpp plugin.cpp)
target_link_libraries(bootstrap-mpi PRIVATE lpf_mpi)
