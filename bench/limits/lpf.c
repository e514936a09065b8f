// limits-lpf MEASUREMENT [COUNT [SIZE IS_GET PATTERN]]: takes one measurement of LPF, and prints
// lines of "result NUMBER...". Memory is measured in each address space, so several processes may
// print.

#include <stdlib.h>
#include <unistd.h>

#include "barrier.h"
#include "resource_usage.h"
#include "section.h"
#include "traffic.h"

typedef struct Request {
  char measurement[32];
  size_t count, size;
  int is_get;
  Pattern pattern;
} Request;

typedef struct Section {
  lpf_t ctx;
  lpf_pid_t pid, process_count;
  Request request;
} Section;

enum { scaling_repeat_count = 5, warm_up_cycles = 200 };

static void measure_oversubscription(const Section* self) {
  time_barriers(self->pid, checked_sync, self->ctx);
}

typedef struct AllToAllState {
  const Section* section;
  /// A word from each process, then the one that is sent.
  size_t* words;
  lpf_memslot_t slot;
} AllToAllState;

static void send_to_all(void* context) {
  const AllToAllState* state = context;
  const Section* self = state->section;
  const size_t word = sizeof *state->words;
  const size_t round = ++state->words[self->process_count];
  for (lpf_pid_t target = 0; target < self->process_count; ++target) {
    check_result(lpf_put(self->ctx, state->slot, self->process_count * word, target, state->slot,
                         self->pid * word, word, LPF_MSG_DEFAULT));
  }
  checked_sync(self->ctx);
  for (lpf_pid_t source = 0; source < self->process_count; ++source) {
    if (state->words[source] != round) fail("process %u has wrong data from %u", self->pid, source);
  }
}

static void measure_all_to_all(const Section* self) {
  const size_t bytes = (self->process_count + 1) * sizeof(size_t);
  AllToAllState state = {self, memset(allocate_pages(bytes), 0, bytes), LPF_INVALID_MEMSLOT};
  reserve_capacity(self->ctx, 1, 2 * (size_t)self->process_count);
  check_result(lpf_register_global(self->ctx, state.words, bytes, &state.slot));
  checked_sync(self->ctx);
  time_barriers(self->pid, send_to_all, &state);
  check_result(lpf_deregister(self->ctx, state.slot));
  free(state.words);
}

/// Prints the fraction of a CPU that process 0 uses while the others sleep for a second.
static void measure_waiting(const Section* self) {
  const double start = get_wall_seconds();
  const double used = get_cpu_seconds();
  if (self->pid != 0) sleep(1);
  checked_sync(self->ctx);
  if (self->pid == 0)
    printf("result %g\n", (get_cpu_seconds() - used) / (get_wall_seconds() - start));
}

static Traffic create_traffic(const Section* self, size_t count) {
  Traffic traffic = {.ctx = self->ctx,
                     .pid = self->pid,
                     .process_count = self->process_count,
                     .pattern = self->request.pattern,
                     .is_get = self->request.is_get,
                     .count = count,
                     .size = self->request.size};
  init_traffic(&traffic);
  return traffic;
}

/// Prints, per process, the bytes that become resident by reserving a queue, and by then using it.
static void measure_queue(const Section* self) {
  static _Atomic unsigned processes_in_address_space;
  ++processes_in_address_space;
  Traffic traffic = create_traffic(self, self->request.count);
  reset_peak_resident_bytes();
  const double before = get_resident_bytes();
  checked_sync(self->ctx);
  reserve_capacity(self->ctx, 1, 2 * traffic.count);
  const double reserved = get_resident_bytes() - before;
  checked_sync(self->ctx);
  // A round is three supersteps, so a runtime that alternates between two buffers fills both.
  for (int round = 0; round < 4; ++round) run_traffic(&traffic);
  const double used = get_peak_resident_bytes() - before;
  printf("result %g %g\n", reserved / processes_in_address_space,
         used / processes_in_address_space);
  destroy_traffic(&traffic);
}

/// Prints the ratio of the times for 10 * count and count messages.
static void measure_messages(const Section* self) {
  reserve_capacity(self->ctx, 2, 20 * self->request.count);
  Traffic small = create_traffic(self, self->request.count);
  Traffic large = create_traffic(self, 10 * self->request.count);
  run_traffic(&large);
  for (int repeat = 0; repeat < scaling_repeat_count; ++repeat) {
    run_traffic(&small);  // Otherwise only `small` would start with cold caches.
    const double seconds = run_traffic(&small);
    const double ratio = run_traffic(&large) / seconds;
    if (self->pid == 0) printf("result %g\n", ratio);
  }
  destroy_traffic(&small);
  destroy_traffic(&large);
}

/// Reserves and registers `count` slots, puts a word into each, and deregisters them.
static double time_slot_cycle(lpf_t ctx, lpf_pid_t next_pid, size_t count) {
  struct {
    uint64_t source, destination;
    lpf_memslot_t slot;
  }* regions = calloc(count, sizeof *regions);
  if (!regions) fail("out of memory");
  for (size_t i = 0; i < count; ++i) regions[i].source = i + 1;
  checked_sync(ctx);
  const double start = get_wall_seconds();
  reserve_capacity(ctx, count, 2 * count);
  for (size_t i = 0; i < count; ++i)
    check_result(lpf_register_global(ctx, &regions[i], 16, &regions[i].slot));
  checked_sync(ctx);
  for (size_t i = 0; i < count; ++i) {
    check_result(
        lpf_put(ctx, regions[i].slot, 0, next_pid, regions[i].slot, 8, 8, LPF_MSG_DEFAULT));
  }
  checked_sync(ctx);
  for (size_t i = 0; i < count; ++i) {
    if (regions[i].destination != i + 1) fail("wrong data in slot %zu", i);
    check_result(lpf_deregister(ctx, regions[i].slot));
  }
  checked_sync(ctx);
  const double seconds = get_wall_seconds() - start;
  free(regions);
  return seconds;
}

/// Prints the ratio of the times for 10 * count and count slots.
static void measure_slots(const Section* self) {
  const lpf_pid_t next_pid = (self->pid + 1) % self->process_count;
  for (int repeat = 0; repeat < scaling_repeat_count; ++repeat) {
    time_slot_cycle(self->ctx, next_pid,
                    self->request.count);  // Absorbs the cost of shrinking the tables.
    const double seconds = time_slot_cycle(self->ctx, next_pid, self->request.count);
    const double ratio = time_slot_cycle(self->ctx, next_pid, 10 * self->request.count) / seconds;
    if (self->pid == 0) printf("result %g\n", ratio);
  }
}

/// Prints a process's pid, resident bytes, threads and descriptors.
static void print_resource_usage(lpf_t ctx, lpf_pid_t pid, lpf_pid_t process_count,
                                 lpf_args_t args) {
  (void)args;
  // One process at a time, since threads would see each other's open files.
  for (lpf_pid_t turn = 0; turn <= process_count; ++turn) {
    checked_sync(ctx);
    if (turn != pid) continue;
    printf("result %u %.0f %g %g\n", pid, get_resident_bytes(), count_threads(),
           count_file_descriptors());
    fflush(stdout);
  }
}

static void run_cycle(lpf_t ctx, lpf_pid_t pid, lpf_pid_t process_count, lpf_args_t args) {
  (void)args;
  time_slot_cycle(ctx, (pid + 1) % process_count, 10);
}

/// Prints the resource usage before and after the cycles.
static void measure_cycles(const Section* self) {
  for (size_t done = 1; done <= warm_up_cycles + self->request.count; ++done) {
    if (strcmp(self->request.measurement, "exec") == 0) {
      check_result(lpf_exec(LPF_ROOT, LPF_MAX_P, run_cycle, LPF_NO_ARGS));
    } else if (strcmp(self->request.measurement, "rehook") == 0) {
      check_result(lpf_rehook(self->ctx, run_cycle, LPF_NO_ARGS));
    } else {
      run_cycle(self->ctx, self->pid, self->process_count, LPF_NO_ARGS);
    }
    if (done != warm_up_cycles && done != warm_up_cycles + self->request.count) continue;
    check_result(self->ctx == LPF_ROOT
                     ? lpf_exec(LPF_ROOT, LPF_MAX_P, print_resource_usage, LPF_NO_ARGS)
                     : lpf_rehook(self->ctx, print_resource_usage, LPF_NO_ARGS));
  }
}

static void run_process(lpf_t ctx, lpf_pid_t pid, lpf_pid_t process_count, lpf_args_t args) {
  static const struct {
    const char* name;
    void (*run)(const Section*);
  } measurements[] = {{"oversubscription", measure_oversubscription},
                      {"waiting", measure_waiting},
                      {"queue", measure_queue},
                      {"messages", measure_messages},
                      {"slots", measure_slots},
                      {"rehook", measure_cycles},
                      {"register", measure_cycles},
                      {"all-to-all", measure_all_to_all}};
  Section self = {.ctx = ctx, .pid = pid, .process_count = process_count};
  broadcast_input(ctx, pid, args, &self.request, sizeof self.request);
  for (size_t i = 0; i < sizeof measurements / sizeof *measurements; ++i) {
    if (strcmp(self.request.measurement, measurements[i].name) == 0) measurements[i].run(&self);
  }
}

int main(int argc, char** argv) {
  if (argc < 2) fail("invalid arguments: this program is started by lpf-bench");
  size_t parameters[4] = {0};
  for (int i = 0; i < 4 && i + 2 < argc; ++i) parameters[i] = strtoul(argv[i + 2], NULL, 10);
  Request request = {"", parameters[0], parameters[1], (int)parameters[2], (Pattern)parameters[3]};
  snprintf(request.measurement, sizeof request.measurement, "%s", argv[1]);
  if (strcmp(request.measurement, "exec") == 0) {
    measure_cycles(&(Section){LPF_ROOT, 0, 1, request});
  } else {
    const lpf_args_t args = {.input = &request, .input_size = sizeof request};
    check_result(lpf_exec(LPF_ROOT, LPF_MAX_P, run_process, args));
  }
}
