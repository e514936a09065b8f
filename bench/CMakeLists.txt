# lpf-bench, the programs that it launches, and the standalone benchmarks.

add_executable(lpf-bench
  driver/applications.cpp driver/cell.cpp driver/cell_report.cpp driver/contenders.cpp
  driver/counting.cpp driver/launch.cpp driver/limits.cpp driver/main.cpp driver/options.cpp
  driver/samples.cpp)
target_include_directories(lpf-bench PRIVATE .)
target_link_libraries(lpf-bench PRIVATE lpf_tools)
add_dependencies(lpf-bench lpfrun lpf_engines)

add_executable(lpf-exchange-counts exchange_counts.cpp ../tests/unit/simulation.cpp)
target_include_directories(lpf-exchange-counts PRIVATE ../tests/unit)
target_link_libraries(lpf-exchange-counts PRIVATE lpf_core lpf_process_state lpf_topology)
lpf_enable_lto(lpf-exchange-counts)

if("ibverbs" IN_LIST LPF_ENGINES)
  add_executable(lpf-verbs-counts verbs_counts.cpp)
  set_target_properties(lpf-verbs-counts PROPERTIES ENABLE_EXPORTS ON)
  target_include_directories(lpf-verbs-counts SYSTEM PRIVATE ${IBVERBS_INCLUDE_DIRS})
  target_link_libraries(lpf-verbs-counts PRIVATE lpf_start lpf_support)
endif()

add_executable(lpf-link-bandwidth link_bandwidth.cpp)
target_link_libraries(lpf-link-bandwidth PRIVATE lpf_start lpf_support)

add_executable(lpf-model model.cpp)
target_link_libraries(lpf-model PRIVATE lpf_start lpf_support)

add_executable(lpf-patterns patterns/calls.cpp patterns/main.cpp patterns/traffic.cpp)
target_include_directories(lpf-patterns PRIVATE .)
target_link_libraries(lpf-patterns PRIVATE lpf_hl lpf_start lpf_support)

add_subdirectory(cpp)

find_package(OpenMP QUIET COMPONENTS CXX)
if(OpenMP_CXX_FOUND)
  add_executable(lpf-exec-times patterns/exec.cpp)
  target_include_directories(lpf-exec-times PRIVATE .)
  target_link_libraries(lpf-exec-times PRIVATE lpf_hl lpf_start lpf_support OpenMP::OpenMP_CXX)
endif()

add_executable(lpf-join-times join_times.cpp)
target_link_libraries(lpf-join-times PRIVATE lpf lpf_support)
add_dependencies(lpf-join-times lpf_engines)

foreach(vendor IN LISTS LPF_GPU_VENDORS)
  add_executable(lpf-bench-${vendor})
  target_link_libraries(lpf-bench-${vendor} PRIVATE lpf_start)
  if(vendor STREQUAL "cuda")
    find_library(BENCH_NCCL_LIBRARY nccl HINTS "${CUDAToolkit_LIBRARY_DIR}")
  endif()
  if(vendor STREQUAL "cuda" AND BENCH_NCCL_LIBRARY)
    list(APPEND LPF_COMPILE_cuda -DBENCH_NCCL)
    target_link_libraries(lpf-bench-cuda PRIVATE "${BENCH_NCCL_LIBRARY}")
  endif()
  lpf_add_gpu_source(lpf-bench-${vendor} ${vendor} gpu.cu)
  add_executable(lpf-bench-halo-${vendor})
  target_link_libraries(lpf-bench-halo-${vendor} PRIVATE lpf_start)
  lpf_add_gpu_source(lpf-bench-halo-${vendor} ${vendor} gpu_halo.cu)
endforeach()

add_library(bench_workload STATIC contenders/pattern.c contenders/process.c contenders/workload.c)
target_include_directories(bench_workload PUBLIC . contenders)
target_compile_definitions(bench_workload PUBLIC _GNU_SOURCE)
target_link_libraries(bench_workload PUBLIC Threads::Threads)

# add_bench_program(<name> <sources> <library>...)
function(add_bench_program name sources)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE bench_workload ${ARGN})
  # GCC takes MPICH's MPI_STATUSES_IGNORE, which is the address 1, for an array of no elements.
  target_compile_options(${name} PRIVATE $<$<C_COMPILER_ID:GNU>:-Wno-stringop-overflow>)
  add_dependencies(lpf-bench ${name})
endfunction()

add_bench_program(cells-floor contenders/floor.c)
add_bench_program(cells-lpf contenders/lpf.c lpf_start)
add_bench_program(cells-lpf-alloc contenders/lpf.c lpf_start)
add_bench_program(cells-cpp contenders/cpp.cpp lpf_start)
add_bench_program(cells-debug contenders/lpf.c lpf_debug lpf_start)
target_compile_definitions(cells-lpf PRIVATE ALLOCATED_MEMORY=0)
target_compile_definitions(cells-debug PRIVATE ALLOCATED_MEMORY=0)
target_compile_definitions(cells-lpf-alloc PRIVATE ALLOCATED_MEMORY=1)
add_bench_program(cells-plan contenders/lpf_plan.c lpf_start)
add_bench_program(cells-plan-alloc contenders/lpf_plan.c lpf_start)
add_bench_program(cells-capture contenders/lpf_plan.c lpf_start)
target_compile_definitions(cells-capture PRIVATE ALLOCATED_MEMORY=0 TIMES_CAPTURE=1)
target_compile_definitions(cells-plan PRIVATE ALLOCATED_MEMORY=0)
target_compile_definitions(cells-plan-alloc PRIVATE ALLOCATED_MEMORY=1)
add_bench_program(cells-collectives-lpf contenders/collectives_lpf.c lpf_hl lpf_start)
set(bsp_programs cells-bsp cells-bsp-hp cells-bsp-send)
set(bsp_styles buffered unbuffered message_passing)
foreach(program style IN ZIP_LISTS bsp_programs bsp_styles)
  add_bench_program(${program} contenders/bsp.c bsplib lpf_start)
  target_compile_definitions(${program} PRIVATE BSP_STYLE=${style})
endforeach()
add_bench_program(barrier-pthread limits/barrier_pthread.c)
add_bench_program(limits-lpf "limits/lpf.c;limits/traffic.c" lpf_start)

if(LPF_HAVE_MPI)
  add_bench_program(barrier-mpi limits/barrier_mpi.c MPI::MPI_C)
  add_bench_program(counting-times counting.cpp lpf_start MPI::MPI_CXX)
  add_bench_program(cells-collectives-mpi contenders/collectives_mpi.c MPI::MPI_C)
  add_bench_program(cells-packed contenders/packed.c MPI::MPI_C)
  add_bench_program(cells-persistent contenders/persistent.c MPI::MPI_C)
  add_bench_program(cells-fence-user contenders/fence.c MPI::MPI_C)
  add_bench_program(cells-fence-alloc contenders/fence.c MPI::MPI_C)
  target_compile_definitions(cells-fence-user PRIVATE ALLOCATED_WINDOW=0)
  target_compile_definitions(cells-fence-alloc PRIVATE ALLOCATED_WINDOW=1)

  include(CheckSymbolExists)
  set(CMAKE_REQUIRED_LIBRARIES MPI::MPI_C)
  check_symbol_exists(OPEN_MPI mpi.h BENCH_OPEN_MPI)
endif()

# Only the OpenSHMEM of the selected MPI can be started by that MPI's launcher.
if(BENCH_OPEN_MPI)
  list(GET MPI_C_LIBRARIES 0 mpi_library)
  cmake_path(GET mpi_library PARENT_PATH mpi_library_directory)
  find_library(BENCH_SHMEM_LIBRARY oshmem PATHS "${mpi_library_directory}" NO_DEFAULT_PATH)
endif()
if(BENCH_SHMEM_LIBRARY)
  add_bench_program(cells-shmem contenders/shmem.c "${BENCH_SHMEM_LIBRARY}" MPI::MPI_C)
endif()

add_bench_program(pagerank-lpf applications/pagerank_lpf.cpp pagerank_solver lpf_start)
add_bench_program(cg-lpf applications/cg_lpf.cpp cg_local lpf_hl lpf_start)
if(LPF_HAVE_MPI)
  add_bench_program(pagerank-mpi applications/pagerank_mpi.cpp pagerank_kernel MPI::MPI_CXX)
  add_bench_program(cg-mpi applications/cg_mpi.cpp cg_local MPI::MPI_CXX)
endif()

if(FFTW_FOUND)
  find_library(BENCH_FFTW_THREADS fftw3_threads HINTS ${LPF_FFTW_LIBDIR})
endif()
if(BENCH_FFTW_THREADS)
  add_bench_program(fft-fftw applications/fftw_threads.cpp
    "${BENCH_FFTW_THREADS}" PkgConfig::FFTW lpf_support)
  add_bench_program(fft-lpf applications/fft_lpf.cpp fft_local lpf_hl lpf_start)
endif()

# Debian's libfftw3-mpi and PETSc are built for Open MPI.
if(FFTW_FOUND AND BENCH_OPEN_MPI)
  find_library(BENCH_FFTW_MPI fftw3_mpi HINTS ${LPF_FFTW_LIBDIR})
endif()
if(BENCH_OPEN_MPI)
  lpf_find_module(PETSC PETSc)
endif()
set(has_fftw_mpi BENCH_FFTW_MPI=$<BOOL:${BENCH_FFTW_MPI}>)
if(FFTW_FOUND AND LPF_HAVE_MPI)
  add_bench_program(fft-mpi applications/fft_mpi.cpp
    $<$<BOOL:${BENCH_FFTW_MPI}>:${BENCH_FFTW_MPI}> fft_local MPI::MPI_CXX)
  target_compile_definitions(fft-mpi PRIVATE ${has_fftw_mpi})
endif()
if(PETSC_FOUND)
  # Its header refuses any other version of Open MPI than its own.
  include(CheckSourceCompiles)
  set(CMAKE_REQUIRED_INCLUDES ${MPI_C_INCLUDE_DIRS} ${LPF_PETSC_INCLUDE_DIRS})
  check_source_compiles(C "#include <petscsys.h>\nint main(void) { return 0; }" BENCH_PETSC)
  unset(CMAKE_REQUIRED_INCLUDES)
endif()
if(BENCH_PETSC)
  add_bench_program(cg-petsc applications/cg_petsc.cpp cg_local PkgConfig::PETSC MPI::MPI_CXX)
endif()

target_compile_definitions(lpf-bench PRIVATE ${has_fftw_mpi} BENCH_FFTW=$<BOOL:${BENCH_FFTW_THREADS}>
  BENCH_PETSC=$<BOOL:${BENCH_PETSC}> BENCH_OPEN_MPI=$<BOOL:${BENCH_OPEN_MPI}>
  BENCH_HAVE_SHMEM=$<BOOL:${BENCH_SHMEM_LIBRARY}>)

# Every contender verifies its data, so a short run of lpf-bench is a test. Times are not evaluated.
if(LPF_BUILD_TESTS AND NOT CMAKE_CROSSCOMPILING)
  enable_testing()
  # add_bench_test(<name> <lpf-bench option>...)
  function(add_bench_test name)
    add_test(NAME bench.${name} COMMAND lpf-bench --rounds 1 --samples 1 --sample-ms 1 ${ARGN})
    set_tests_properties(bench.${name} PROPERTIES LABELS tools)
  endfunction()
  set(test_cells --cells patterns,put:64x8,get:64x8,put:3x200,get:3x200)
  add_bench_test(patterns --contenders floor,pthread,send@pthread,packed
    --processes 3 ${test_cells})
  add_bench_test(gaps --contenders floor,pthread,send@pthread --processes 8 --gaps ${test_cells})
  add_bench_test(allocated_memory --contenders pthread-alloc,hybrid-alloc
    --processes 3 ${test_cells})
  add_bench_test(plans --contenders persistent,plan@pthread,plan-alloc@hybrid,capture@pthread
    --processes 3 --gaps ${test_cells})
  if(LPF_HAVE_MPI)
    add_bench_test(counting --counting)
  endif()
  add_bench_test(oversized_cell --processes 3 --gaps --cells put-all:1x256M)
  set_tests_properties(bench.oversized_cell PROPERTIES
    PASS_REGULAR_EXPRESSION "its destinations span 1073741824 bytes")
endif()
