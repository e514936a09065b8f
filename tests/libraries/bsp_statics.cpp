// bsp_statics STORAGE: registers static storage of that kind, and checks a put into it.
#include <bsp.h>

#include <atomic>
#include <cstdio>
#include <string_view>

namespace {

int zeroed;
int initialized = -1;
int elements[16];
thread_local int per_thread;
const char* const relocated_constant = "constant";
std::atomic<int> thread_count;

void check_put(int* destination, int size) {
  const int pid = bsp_pid();
  bsp_push_reg(destination, size);
  bsp_sync();
  bsp_put((pid + 1) % bsp_nprocs(), &pid, destination, 0, sizeof pid);
  bsp_sync();
  if ((*destination + 1) % bsp_nprocs() != pid) bsp_abort("%d received %d\n", pid, *destination);
}

}  // namespace

int main(int /*argc*/, char** argv) {
  bsp_begin(bsp_nprocs());
  if (++thread_count == 2) dprintf(fileno(stdout), "shared address space\n");
  bsp_sync();
  const std::string_view storage = argv[1];
  if (storage == "bss") check_put(&zeroed, sizeof(int));
  if (storage == "data") check_put(&initialized, sizeof(int));
  if (storage == "overlapping") check_put(&elements[bsp_pid()], 2 * sizeof(int));
  if (storage == "reordered") {
    for (int i = 0; i < bsp_nprocs(); ++i)
      bsp_push_reg(i == bsp_pid() ? &zeroed : &per_thread, sizeof(int));
  }
  if (storage == "elements") check_put(&elements[bsp_pid()], sizeof(int));
  if (storage == "thread_local") check_put(&per_thread, sizeof(int));
  if (storage == "empty") bsp_push_reg(&zeroed, bsp_pid() == 0 ? sizeof(int) : 0);
  if (storage == "constant") {
    bsp_push_reg(&relocated_constant, sizeof(void*));
    bsp_push_reg(relocated_constant, 1);
  }
  bsp_sync();
  bsp_end();
}
