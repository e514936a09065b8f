#pragma once

#include <stdio.h>

#include "process.h"

/// Collective. Process 0 prints "result SECONDS", the time of one barrier.
static inline void time_barriers(unsigned pid, void (*barrier)(void*), void* context) {
  enum { warm_up_count = 100, timed_count = 1000 };
  for (int i = 0; i < warm_up_count; ++i) barrier(context);
  const double start = get_wall_seconds();
  for (int i = 0; i < timed_count; ++i) barrier(context);
  if (pid == 0) printf("result %g\n", (get_wall_seconds() - start) / timed_count);
}
