// Progress for the program's own MPI calls.

#include <array>
#include <cstdint>

#include "support/backoff.hpp"
#include "support/process_state.hpp"

namespace lpf {

// liblpf links no MPI, and the program's need not be the one that LPF was built with. So these are
// weak, and none takes a predefined handle. A request is an int or a pointer.
using MpiRequest = std::uintptr_t;
using MpiStatus = std::array<std::int64_t, 8>;
[[gnu::weak]] int mpi_initialized(int* flag) asm("PMPI_Initialized");
[[gnu::weak]] int mpi_finalized(int* flag) asm("PMPI_Finalized");
[[gnu::weak]] int mpi_query_thread(int* level) asm("PMPI_Query_thread");
[[gnu::weak]] int mpi_is_thread_main(int* flag) asm("PMPI_Is_thread_main");
[[gnu::weak]] int mpi_grequest_start(int (*query)(void*, MpiStatus*), int (*free)(void*),
                                     int (*cancel)(void*, int), void* state,
                                     MpiRequest* request) asm("PMPI_Grequest_start");
[[gnu::weak]] int mpi_grequest_complete(MpiRequest request) asm("PMPI_Grequest_complete");
[[gnu::weak]] int mpi_test(MpiRequest* request, int* flag, MpiStatus* status) asm("PMPI_Test");

namespace {

/// MPI_THREAD_SERIALIZED of Open MPI and MPICH, under which another thread may be inside MPI.
constexpr int serialized_level = 2;

int query_mpi_value(int (*function)(int*)) {
  int value = 0;
  function(&value);
  return value;
}

}  // namespace

bool lpf_poll_program_mpi() {
  // A child of fork must not use its parent's connections.
  if (mpi_grequest_start == nullptr || is_forked_child() || query_mpi_value(mpi_initialized) == 0 ||
      query_mpi_value(mpi_finalized) != 0)
    return false;
  // Even under MPI_THREAD_MULTIPLE, any other thread would race with MPI_Finalize.
  thread_local const bool may_call = query_mpi_value(mpi_is_thread_main) != 0 &&
                                     query_mpi_value(mpi_query_thread) != serialized_level;
  if (!may_call) return false;

  // Testing an incomplete request runs MPI's progress engine. The second test frees it.
  MpiRequest request = 0;
  MpiStatus status{};
  int is_complete = 0;
  mpi_grequest_start([](void*, MpiStatus*) { return 0; }, [](void*) { return 0; },
                     [](void*, int) { return 0; }, nullptr, &request);
  mpi_test(&request, &is_complete, &status);
  mpi_grequest_complete(request);
  mpi_test(&request, &is_complete, &status);
  return true;
}

}  // namespace lpf
