# The executable is named like the source directory.
add_subdirectory(pagerank pagerank-build)

add_executable(bfs bfs.cpp)
target_link_libraries(bfs PRIVATE graph_reader lpf_start)

add_library(cg_local STATIC cg/block.cpp cg/matrix.cpp cg/solver.cpp)
target_include_directories(cg_local PUBLIC .)
# Otherwise the product is 1.6 times as slow in programs where its inner loop straddles a cache line.
target_compile_options(cg_local PRIVATE -falign-loops=64)
add_executable(cg cg/main.cpp cg/matrix_market.cpp)
target_link_libraries(cg PRIVATE cg_local lpf_hl lpf_start)

if(FFTW_FOUND)
  add_library(fft_local STATIC fft/transform.cpp fft/twiddles.cpp)
  target_include_directories(fft_local PUBLIC .)
  target_link_libraries(fft_local PUBLIC PkgConfig::FFTW)
  add_executable(fft fft/main.cpp)
  target_link_libraries(fft PRIVATE fft_local lpf_hl lpf_start)
endif()

add_executable(inner_product inner_product.c)
add_executable(sample_sort sample_sort.cpp)
foreach(example inner_product sample_sort)
  target_link_libraries(${example} PRIVATE bsplib lpf_start)
endforeach()

add_executable(ring ring.c)
target_link_libraries(ring PRIVATE lpf_start)

add_executable(ring_cpp ring.cpp)
set_target_properties(ring_cpp PROPERTIES CXX_STANDARD 17)
target_link_libraries(ring_cpp PRIVATE lpf_hl lpf_start)

add_executable(tour tour.cpp)
target_link_libraries(tour PRIVATE lpf_hl lpf_start)

add_executable(counting counting.c)
target_link_libraries(counting PRIVATE lpf_start)

add_executable(heat heat.cpp)
target_link_libraries(heat PRIVATE lpf_hl lpf_start)

add_executable(join join.c)
target_link_libraries(join PRIVATE lpf_hl)

foreach(vendor IN LISTS LPF_GPU_VENDORS)
  add_executable(halo_${vendor})
  lpf_add_gpu_source(halo_${vendor} ${vendor} halo.cu)
  target_link_libraries(halo_${vendor} PRIVATE lpf_start)
endforeach()
