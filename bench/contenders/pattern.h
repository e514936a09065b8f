// The communication pattern of a cell: which processes exchange data.
//
// A block is the `count` messages of a cell that one process transfers to one other. Source and
// destination buffers are arrays of blocks.
#pragma once

#include "plan.h"

typedef struct OutgoingBlock {
  unsigned destination_pid;
  unsigned destination_index;  ///< Of the block in that process's destination buffer.
} OutgoingBlock;

/// The blocks of one process, in the direction of the data also for a get.
typedef struct CellPattern {
  unsigned outgoing_count, incoming_count;
  OutgoingBlock* outgoing;  ///< Indexed as the source buffer.
  unsigned* source_pids;    ///< Indexed as the destination buffer.
} CellPattern;

/// The pattern of a collective cell is empty.
CellPattern make_pattern(const Cell* cell, unsigned pid, unsigned process_count);
void free_pattern(CellPattern* pattern);
