// Issues the messages of put and get cells. A contender defines get() in addition to the operations
// of timing.h.
#pragma once

#include "timing.h"

static inline void get(Runtime* runtime, size_t local_offset, unsigned pid, size_t remote_offset,
                       size_t size);

static inline void issue_gets(Runtime* runtime, const Workload* workload) {
  const size_t count = workload->cell.count, size = workload->cell.size;
  const size_t pitch = workload->destination_pitch;
  const uint32_t* shuffled_offsets = workload->shuffled_offsets;
  const size_t sources = workload->sources[workload->superstep % 2];
  const size_t destinations = workload->destinations[workload->superstep % 2];
  const unsigned pid = workload->pattern.source_pids[0];
  for (size_t i = 0; i < count; ++i)
    get(runtime, destinations + i * pitch, pid, sources + shuffled_offsets[i], size);
}

static inline void issue_puts(Runtime* runtime, const Workload* workload, unsigned block_index) {
  const size_t count = workload->cell.count, size = workload->cell.size;
  const uint32_t* shuffled_offsets = workload->shuffled_offsets;
  const OutgoingBlock block = workload->pattern.outgoing[block_index];
  const size_t sources = workload->sources[workload->superstep % 2] + block_index * count * size;
  const size_t destinations = workload->destinations[workload->superstep % 2] +
                              block.destination_index * count * workload->destination_pitch;
  for (size_t i = 0; i < count; ++i)
    put(runtime, sources + i * size, block.destination_pid, destinations + shuffled_offsets[i],
        size);
}

static inline void issue_messages(Runtime* runtime, const Workload* workload) {
  if (workload->cell.kind == get_cell) issue_gets(runtime, workload);
  for (unsigned index = 0;
       workload->cell.kind != get_cell && index < workload->pattern.outgoing_count; ++index)
    issue_puts(runtime, workload, index);
}
