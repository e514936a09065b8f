// The data that a cell moves. Every contender runs this same code on the same layout.
//
// Memory holds a control page, two source buffers and two destination buffers. Supersteps alternate
// between the buffers, so that a one-sided runtime needs one barrier per superstep. The offsets of
// a block's messages are sequential at the origin and shuffled at the target.
#pragma once

#include "pattern.h"
#include "process.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct Workload {
  Cell cell;
  unsigned pid, process_count;
  CellPattern pattern;
  char* memory;
  size_t sources[2], destinations[2];  ///< Offsets of the buffers.
  size_t destination_pitch;            ///< Bytes from one destination to the next.
  uint32_t* ordered_offsets;           ///< Of the messages in a block at the target, ascending.
  uint32_t* shuffled_offsets;          ///< The same offsets, in the order of issue.
  size_t stride;                       ///< Bytes between the words that are written and checked.
  uint64_t superstep;
} Workload;

/// The bytes that each process needs for the largest cell.
size_t get_memory_size(const Plan* plan);

/// The maxima over the cells of a plan: messages that a process sends or receives, and buffer size.
typedef struct CellLimits {
  size_t count, bytes;
} CellLimits;
CellLimits get_cell_limits(const Plan* plan);

/// Deterministic: the same permutation on every process and in every run.
void shuffle(uint32_t* values, size_t count);

/// The workload writes and verifies every word, until use_sparse_stride().
Workload make_workload(const Process* self, unsigned cell_index);
void free_workload(Workload* workload);

/// Writes and verifies one word per cache line, or per page in messages of 1 MiB or more.
void use_sparse_stride(Workload* workload);

/// Returns a value that is unique to the superstep and the source process.
uint64_t make_stamp(uint64_t superstep, unsigned source);

/// Writes the payloads of `superstep`.
void write_sources(const Workload* workload, uint64_t superstep);

/// Aborts the job unless the messages of the current superstep have arrived.
void check_destinations(const Workload* workload);

#ifdef __cplusplus
}
#endif
