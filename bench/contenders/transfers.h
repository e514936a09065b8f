// Put and get cells, for a contender that issues all messages in every superstep.
#pragma once

#include "messages.h"
#include "supersteps.h"

static inline void move_data(Runtime* runtime, const Workload* workload) {
  issue_messages(runtime, workload);
  end_superstep(runtime);
}
