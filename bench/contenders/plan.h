// The parameters that lpf-bench passes to one launch of a contender.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { max_cells = 64, max_pinned_cpus = 256, max_path_bytes = 1024, page_bytes = 4096 };
enum { grid_neighbour_count = 6 };

enum {
  put_cell,       ///< To the next process.
  get_cell,       ///< From the next process.
  put_all_cell,   ///< To every other process.
  put_grid_cell,  ///< To the six neighbours on a periodic 3D grid.
  put_root_cell,  ///< From every other process to process 0.
  broadcast_cell,
  allgather_cell,
  alltoall_cell,
  allcombine_cell,
  allreduce_cell
};

/// In each superstep, every process issues `count` puts or gets to each of its targets, or one
/// collective call.
typedef struct Cell {
  int kind;
  size_t count;
  size_t size;  ///< Bytes per message, a multiple of 8.
} Cell;

static inline bool is_collective(int kind) { return kind >= broadcast_cell; }

/// The maximum number of blocks of `count` messages that a process sends, or receives.
static inline size_t get_block_count(const Cell* cell, unsigned process_count) {
  if (is_collective(cell->kind)) return process_count;
  if (cell->kind == put_all_cell || cell->kind == put_root_cell) return process_count - 1;
  return cell->kind == put_grid_cell ? grid_neighbour_count : 1;
}

/// The bytes from the start of one destination to that of the next.
static inline size_t get_destination_pitch(const Cell* cell, bool has_gaps) {
  return has_gaps && !is_collective(cell->kind) ? 2 * cell->size : cell->size;
}

/// The bytes of a destination buffer, which are at least those of a source buffer.
static inline size_t get_cell_buffer_size(const Cell* cell, unsigned process_count, bool has_gaps) {
  return get_block_count(cell, process_count) * cell->count * get_destination_pitch(cell, has_gaps);
}

/// Trivially copyable, so that it can be sent to other processes.
typedef struct Plan {
  unsigned process_count;
  unsigned sample_count;  ///< Per cell.
  double sample_seconds;
  bool has_gaps;  ///< Each destination of a put or get is followed by a gap of its size.
  char probe_file[max_path_bytes];  ///< One zeroed page, for the LatencyProbe.
  unsigned cpu_count;
  unsigned cpus[max_pinned_cpus];  ///< Process i runs on cpus[i % cpu_count].
  unsigned cell_count;
  Cell cells[max_cells];
} Plan;
