// The timed loop. A contender defines the two operations below, which are inlined
// into the loop, and calls time_cells() on every process.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "workload.h"

typedef struct Runtime Runtime;

// `local_offset` and `remote_offset` are offsets into Process.memory.
static inline void put(Runtime* runtime, size_t local_offset, unsigned pid, size_t remote_offset,
                       size_t size);
static inline void end_superstep(Runtime* runtime);

/// Defined by supersteps.h or by collectives.h.
static void run_supersteps(Runtime* runtime, Workload* workload, uint64_t superstep_count);

static double time_supersteps(Runtime* runtime, Workload* workload, uint64_t superstep_count) {
  end_superstep(runtime);
  const double start = get_wall_seconds();
  run_supersteps(runtime, workload, superstep_count);
  return get_wall_seconds() - start;
}

/// Collective. Returns process 0's `value`.
static double broadcast_value(Runtime* runtime, const Process* self, double value) {
  double* control = (double*)self->memory;
  end_superstep(runtime);
  if (self->pid == 0) {
    *control = value;
    for (unsigned pid = 1; pid < self->plan->process_count; ++pid) {
      put(runtime, 0, pid, 0, sizeof value);
    }
  }
  end_superstep(runtime);
  return *control;
}

/// Collective. Returns the number of supersteps per sample: even, to use both buffers equally.
static uint64_t calibrate_superstep_count(Runtime* runtime, const Process* self,
                                          Workload* workload) {
  const double sample_seconds = self->plan->sample_seconds;
  for (uint64_t pair_count = 1;; pair_count *= 2) {
    const double seconds =
        broadcast_value(runtime, self, time_supersteps(runtime, workload, 2 * pair_count));
    if (seconds >= sample_seconds / 4)
      return 2 * (1 + (uint64_t)((double)pair_count * sample_seconds / seconds));
  }
}

/// Collective. Process 0 prints "sample CELL SECONDS LATENCY_BEFORE LATENCY_AFTER" for each sample.
/// `prepare_cell`, unless NULL, is called at least one superstep before a cell's first message.
static void prepare_and_time_cells(Runtime* runtime, const Process* self,
                                   void (*prepare_cell)(Runtime*, const Workload*)) {
  const Plan* plan = self->plan;
  // Output would wake the launcher, so it is buffered until the end.
  char* report = NULL;
  size_t report_bytes = 0;
  FILE* report_stream = open_memstream(&report, &report_bytes);
  if (!report_stream) fail("out of memory");
  memset(self->memory, 0, get_memory_size(plan));
  LatencyProbe probe = open_latency_probe(self);
  end_superstep(runtime);

  for (unsigned cell = 0; cell < plan->cell_count; ++cell) {
    Workload workload = make_workload(self, cell);
    if (prepare_cell) prepare_cell(runtime, &workload);
    write_sources(&workload, workload.superstep);
    time_supersteps(runtime, &workload, 2);
    use_sparse_stride(&workload);
    const uint64_t superstep_count = calibrate_superstep_count(runtime, self, &workload);
    double latency_before = measure_core_latency(&probe);
    for (unsigned sample = 0; sample < plan->sample_count; ++sample) {
      const double seconds =
          time_supersteps(runtime, &workload, superstep_count) / (double)superstep_count;
      const double latency_after = measure_core_latency(&probe);
      fprintf(report_stream, "sample %u %g %g %g\n", cell, seconds, latency_before, latency_after);
      latency_before = latency_after;
    }
    end_superstep(runtime);
    free_workload(&workload);
  }
  fclose(report_stream);
  if (self->pid == 0) fputs(report, stdout);
  fflush(stdout);
  free(report);
}

static inline void time_cells(Runtime* runtime, const Process* self) {
  prepare_and_time_cells(runtime, self, NULL);
}
