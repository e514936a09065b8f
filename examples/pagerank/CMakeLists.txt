# The local computation. It does not use LPF, so the MPI benchmark links it too.
add_library(pagerank_kernel STATIC block.cpp graph.cpp iteration.cpp partition.cpp)
target_include_directories(pagerank_kernel PUBLIC ..)
# Otherwise the speed of its inner loop depends on the order of linking.
target_compile_options(pagerank_kernel PRIVATE -falign-loops=64)

add_library(pagerank_solver STATIC distribution.cpp pagerank.cpp)
target_link_libraries(pagerank_solver PUBLIC pagerank_kernel lpf_hl)

add_library(graph_reader STATIC
  ambiguity.cpp edge_list.cpp formats.cpp header.cpp lines.cpp reader.cpp rows.cpp)
target_link_libraries(graph_reader PUBLIC pagerank_solver)

add_executable(pagerank main.cpp)
target_link_libraries(pagerank PRIVATE graph_reader lpf_start)
set_target_properties(pagerank PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/examples")
