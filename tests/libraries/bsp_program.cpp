// bsp_program MODE: classic BSPlib programs, built in both flavours.
#include <bsp.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

std::string_view mode;

// Not in main, which only process 0 of an MPI job runs.
[[gnu::constructor]] void read_mode(int /*argc*/, char** argv) { mode = argv[1]; }

template <typename... Values>
void print_integers(const char* format, Values... values) {
  dprintf(fileno(stdout), format, static_cast<int>(values)...);
}

struct DestructorLogger {
  ~DestructorLogger() { print_integers("destructor %d\n", 1); }
};

void exchange_pids() {
  bsp_size_t tag_size = sizeof(bsp_pid_t);
  bsp_pid_t value = bsp_pid();
  bsp_set_tagsize(&tag_size);
  bsp_push_reg(&value, sizeof value);
  bsp_sync();
  const bsp_pid_t next = (bsp_pid() + 1) % bsp_nprocs();
  bsp_get(next, &value, 0, &value, sizeof value);
  bsp_hpsend(next, &next, nullptr, 0);
  bsp_pop_reg(&value);
  bsp_sync();
  bsp_pid_t tag = 99;
  bsp_size_t status = 1;
  bsp_get_tag(&status, &tag);
  lpf_bsp_pointer_t unused = nullptr;
  const bool is_correct = value == next && tag == bsp_pid() && tag_size == 0 && status == 0 &&
                          bsp_hpmove(&unused, &unused) == 0 &&
                          bsp_hpmove(&unused, &unused) == static_cast<bsp_size_t>(-1);
  if (!is_correct) bsp_abort("wrong data\n");
  if (bsp_pid() == 0) print_integers("section of %d\n", bsp_nprocs());
}

void run_inner_section() {
  bsp_begin(2);
  exchange_pids();
  bsp_end();
}

/// Only process 0 sets it, as textbook programs do.
bsp_nprocs_t requested_process_count = 0;

void run_outer_section() {
  bsp_begin(requested_process_count);
  const DestructorLogger logger;
  if (mode == "nest") {
    bsp_init(run_inner_section, 0, nullptr);
    run_inner_section();
  }
  exchange_pids();
  const bool is_last = bsp_pid() + 1 == bsp_nprocs();
  if (mode == "abort" && is_last) bsp_abort("user %s\n", "message");
  if (mode == "negative" && is_last)
    bsp_put(0, &requested_process_count, &requested_process_count, -1, 1);
  if (mode == "unregistered" && is_last)
    bsp_put(0, &requested_process_count, &requested_process_count, 0, 1);
  if (mode == "begin" && is_last) run_inner_section();
  if (mode == "mismatch" && is_last) bsp_sync();
  if (mode == "missing_end" && is_last) return;
  if (mode == "range") {
    char buffer[2] = {};
    bsp_push_reg(buffer, 1);
    bsp_sync();
    bsp_put(0, buffer, buffer, 1, 1);
    bsp_sync();
  }
  bsp_end();
}

}  // namespace

int main(int argc, char** argv) {
  if (mode == "main") {
    bsp_begin(bsp_nprocs());
    const std::string_view last = argv[argc - 1];
    if (last == "main") exchange_pids();
    bsp_end();
    print_integers("after the end of %d\n", bsp_nprocs());
    return 7;
  }
  if (mode == "outside") bsp_sync();
  bsp_init(mode == "null" ? nullptr : run_outer_section, argc, argv);
  for (int i = 2; i < argc; ++i) {
    requested_process_count = static_cast<bsp_nprocs_t>(std::strtol(argv[i], nullptr, 10));
    run_outer_section();
  }
}
