#include "pattern.h"

#include <stdlib.h>

#include "process.h"

enum { grid_dimension_count = grid_neighbour_count / 2 };

typedef struct Grid {
  unsigned extents[grid_dimension_count];
} Grid;

/// Returns the factorisation of `process_count` with the smallest sum, which is the most cubic.
static Grid make_grid(unsigned process_count) {
  Grid grid = {{1, 1, process_count}};
  for (unsigned x = 1; x * x * x <= process_count; ++x) {
    for (unsigned y = x; x * y * y <= process_count; ++y) {
      const unsigned z = process_count / (x * y);
      if (x * y * z == process_count &&
          x + y + z < grid.extents[0] + grid.extents[1] + grid.extents[2]) {
        grid = (Grid){{x, y, z}};
      }
    }
  }
  return grid;
}

static void add_outgoing(CellPattern* pattern, unsigned destination_pid, unsigned index) {
  pattern->outgoing[pattern->outgoing_count++] = (OutgoingBlock){destination_pid, index};
}

static void add_incoming(CellPattern* pattern, unsigned source_pid) {
  pattern->source_pids[pattern->incoming_count++] = source_pid;
}

/// Adds a cyclic shift by `distance` on the ring of `extent` processes that are `stride` apart.
static void add_shift(CellPattern* pattern, unsigned pid, unsigned stride, unsigned extent,
                      unsigned distance) {
  const unsigned coordinate = pid / stride % extent;
  const unsigned first_pid = pid - coordinate * stride;
  add_outgoing(pattern, first_pid + (coordinate + distance) % extent * stride,
               pattern->incoming_count);
  add_incoming(pattern, first_pid + (coordinate + extent - distance) % extent * stride);
}

static void add_grid_shifts(CellPattern* pattern, unsigned pid, Grid grid) {
  unsigned stride = 1;
  for (unsigned dimension = 0; dimension < grid_dimension_count; ++dimension) {
    const unsigned extent = grid.extents[dimension];
    add_shift(pattern, pid, stride, extent, 1);
    add_shift(pattern, pid, stride, extent, extent - 1);
    stride *= extent;
  }
}

CellPattern make_pattern(const Cell* cell, unsigned pid, unsigned process_count) {
  const size_t block_count = get_block_count(cell, process_count);
  CellPattern pattern = {.outgoing = allocate_pages(block_count * sizeof(OutgoingBlock)),
                         .source_pids = allocate_pages(block_count * sizeof(unsigned))};
  switch (cell->kind) {
    case put_cell:
      add_shift(&pattern, pid, 1, process_count, 1);
      break;
    case get_cell:
      add_shift(&pattern, pid, 1, process_count, process_count - 1);
      break;
    case put_all_cell:
      // Each process starts at its successor, so that no target is a hot spot.
      for (unsigned distance = 1; distance < process_count; ++distance)
        add_shift(&pattern, pid, 1, process_count, distance);
      break;
    case put_grid_cell:
      add_grid_shifts(&pattern, pid, make_grid(process_count));
      break;
    case put_root_cell:
      if (pid != 0) {
        add_outgoing(&pattern, 0, pid - 1);
      } else {
        for (unsigned source = 1; source < process_count; ++source) add_incoming(&pattern, source);
      }
      break;
    default:
      break;
  }
  return pattern;
}

void free_pattern(CellPattern* pattern) {
  free(pattern->outgoing);
  free(pattern->source_pids);
}
