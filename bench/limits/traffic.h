// Supersteps of many messages, in patterns that could cost a runtime more than linear time.
#pragma once

#include <lpf/core.h>
#include <stdint.h>

typedef enum Pattern {
  scattered,    ///< With the next process, to shuffled offsets.
  overlapping,  ///< With the next process, to staggered offsets that all overlap.
  all_to_one,   ///< The messages are divided among the processes; process 0 is the target.
} Pattern;

typedef struct Traffic {
  lpf_t ctx;
  lpf_pid_t pid, process_count;
  Pattern pattern;
  int is_get;
  size_t count, size;

  char* memory;       ///< Sources, then destinations.
  uint32_t* offsets;  ///< Each message's offset among the destinations.
  lpf_memslot_t slot;
} Traffic;

/// Collective. Fills in the last three members, and touches all their memory.
void init_traffic(Traffic* traffic);

/// Collective. Returns the seconds of one such superstep, which runs between two empty ones.
double run_traffic(const Traffic* traffic);

/// Collective. Aborts the job if a message did not arrive.
void destroy_traffic(Traffic* traffic);
