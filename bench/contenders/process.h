// Helpers for every timed process, independent of its runtime.
#pragma once

#include <stdint.h>

#include "plan.h"

#ifdef __cplusplus
extern "C" {
#else
#include <stdatomic.h>

/// Spins until `flag` is at least `value`.
void spin_until(const _Atomic uint64_t* flag, uint64_t value);
#endif

typedef struct Process {
  const Plan* plan;
  unsigned pid;
  char* memory;  ///< Page-aligned, get_memory_size() bytes, addressable by the peers.
} Process;

/// Reads: PROCESSES SAMPLES SECONDS HAS_GAPS PROBE_FILE CPU,CPU,... KIND:COUNT:SIZE...
Plan read_plan(int argc, char** argv);

/// Call before the first access to memory, so that NUMA placement is the same for all contenders.
void pin_to_cpu(const Plan* plan, unsigned pid);

/// Prints the message and exits with status 1.
void fail(const char* format, ...) __attribute__((noreturn, format(printf, 1, 2)));

/// Returns uninitialised, page-aligned memory.
void* allocate_pages(size_t bytes);

size_t round_up_to_pages(size_t bytes);

double get_wall_seconds(void);

/// Measures the core-to-core latency between processes 0 and 1 by a ping-pong on one cache line.
typedef struct LatencyProbe {
  struct LatencyPage* page;
  unsigned pid;
  uint64_t handoff_count;
} LatencyProbe;

/// All processes call this, and synchronise before the first measure_core_latency().
LatencyProbe open_latency_probe(const Process* self);

/// Collective. Returns the one-way latency in seconds; 0 if pid > 1, if the two processes share no
/// memory, or if the CPUs are oversubscribed.
double measure_core_latency(LatencyProbe* probe);

#ifdef __cplusplus
}
#endif
