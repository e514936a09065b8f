#include "process.h"

#include <fcntl.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

Plan read_plan(int argc, char** argv) {
  enum { first_cell = 7 };
  if (argc <= first_cell || argc > first_cell + max_cells)
    fail("invalid arguments: this program is started by lpf-bench");
  Plan plan = {.process_count = (unsigned)strtoul(argv[1], NULL, 10),
               .sample_count = (unsigned)strtoul(argv[2], NULL, 10),
               .sample_seconds = strtod(argv[3], NULL),
               .has_gaps = strcmp(argv[4], "1") == 0};
  snprintf(plan.probe_file, sizeof plan.probe_file, "%s", argv[5]);
  for (char* cpu = strtok(argv[6], ","); cpu && plan.cpu_count < max_pinned_cpus;
       cpu = strtok(NULL, ",")) {
    plan.cpus[plan.cpu_count++] = (unsigned)strtoul(cpu, NULL, 10);
  }
  for (int i = first_cell; i < argc; ++i) {
    Cell* cell = &plan.cells[plan.cell_count++];
    if (sscanf(argv[i], "%d:%zu:%zu", &cell->kind, &cell->count, &cell->size) != 3) {
      fail("invalid cell '%s': expected KIND:COUNT:SIZE", argv[i]);
    }
  }
  return plan;
}

void pin_to_cpu(const Plan* plan, unsigned pid) {
  const unsigned cpu = plan->cpus[pid % plan->cpu_count];
  cpu_set_t mask;
  CPU_ZERO(&mask);
  CPU_SET(cpu, &mask);
  if (sched_setaffinity(0, sizeof mask, &mask) != 0) fail("cannot set the affinity to CPU %u", cpu);
}

void fail(const char* format, ...) {
  char message[256];
  va_list values;
  va_start(values, format);
  vsnprintf(message, sizeof message, format, values);
  va_end(values);
  fprintf(stderr, "lpf-bench: %s\n", message);
  // Exit handlers might wait for the other processes.
  _exit(EXIT_FAILURE);
}

size_t round_up_to_pages(size_t bytes) {
  return (bytes + page_bytes - 1) / page_bytes * page_bytes;
}

void* allocate_pages(size_t bytes) {
  void* memory = aligned_alloc(page_bytes, round_up_to_pages(bytes + 1));
  if (!memory) fail("cannot allocate %zu bytes", bytes);
  return memory;
}

double get_wall_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void spin_until(const _Atomic uint64_t* flag, uint64_t value) {
  // Tens of microseconds: reached only if the peer copies much data or is descheduled.
  enum { spins_before_yield = 100000 };
  for (unsigned spins = 0; atomic_load_explicit(flag, memory_order_acquire) < value; ++spins) {
    if (spins >= spins_before_yield) sched_yield();
  }
}

struct LatencyPage {
  _Atomic uint64_t handoff_count;
  _Alignas(128) _Atomic int opened_by[2];
};

LatencyProbe open_latency_probe(const Process* self) {
  LatencyProbe probe = {.pid = self->pid};
  if (self->pid > 1 || self->plan->process_count > self->plan->cpu_count) return probe;
  const int file = open(self->plan->probe_file, O_RDWR);
  if (file < 0) return probe;  // The file is on another host.
  probe.page = mmap(NULL, page_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (probe.page == MAP_FAILED) fail("cannot map %s", self->plan->probe_file);
  close(file);
  probe.page->opened_by[self->pid] = 1;
  return probe;
}

double measure_core_latency(LatencyProbe* probe) {
  enum { batch_count = 5, handoffs_per_batch = 200 };
  if (!probe->page || !probe->page->opened_by[1 - probe->pid]) return 0;
  // Interference only lengthens a batch, so the minimum is used.
  double min_seconds = 0;
  for (int batch = 0; batch < batch_count; ++batch) {
    const double start = get_wall_seconds();
    for (int handoff = 0; handoff < handoffs_per_batch; handoff += 2, probe->handoff_count += 2) {
      const uint64_t turn = probe->handoff_count + probe->pid;
      spin_until(&probe->page->handoff_count, turn);
      atomic_store_explicit(&probe->page->handoff_count, turn + 1, memory_order_release);
    }
    const double seconds = (get_wall_seconds() - start) / handoffs_per_batch;
    if (batch == 0 || seconds < min_seconds) min_seconds = seconds;
  }
  return min_seconds;
}
