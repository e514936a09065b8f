#include "engines/mpirma/window.hpp"

namespace lpf::mpi {
namespace {

std::optional<Window> start_epoch(Bootstrap& bootstrap, Window window, int creation_result) {
  // A window that only some ranks have cannot be freed, since that is collective.
  if (!bootstrap.allreduce_and(creation_result == MPI_SUCCESS)) return std::nullopt;
  LPF_MPI(MPI_Win_set_errhandler, window.handle, MPI_ERRORS_RETURN);
  LPF_MPI(MPI_Win_lock_all, MPI_MODE_NOCHECK, window.handle);

  // Only in the unified model may a process read its window while others write to other parts.
  int* model = nullptr;
  int is_found = 0;
  LPF_MPI(MPI_Win_get_attr, window.handle, MPI_WIN_MODEL, &model, &is_found);
  if (bootstrap.allreduce_and(is_found != 0 && *model == MPI_WIN_UNIFIED)) return window;
  window.free();
  return std::nullopt;
}

}  // namespace

std::optional<Window> Window::allocate(Bootstrap& bootstrap, MPI_Comm communicator,
                                       std::size_t size) {
  MPI_Info hints = MPI_INFO_NULL;
  LPF_MPI(MPI_Info_create, &hints);
  // Each process's part then starts on a page of its own, in its own NUMA node.
  LPF_MPI(MPI_Info_set, hints, "alloc_shared_noncontig", "true");
  Window window;
  const int result = MPI_Win_allocate(static_cast<MPI_Aint>(size), 1, hints, communicator,
                                      &window.base, &window.handle);
  LPF_MPI(MPI_Info_free, &hints);
  return start_epoch(bootstrap, window, result);
}

std::optional<Window> Window::create_dynamic(Bootstrap& bootstrap, MPI_Comm communicator) {
  Window window;
  const int result = MPI_Win_create_dynamic(MPI_INFO_NULL, communicator, &window.handle);
  return start_epoch(bootstrap, window, result);
}

void Window::free() {
  LPF_MPI(MPI_Win_unlock_all, handle);
  LPF_MPI(MPI_Win_free, &handle);
}

}  // namespace lpf::mpi
