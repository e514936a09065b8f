// Classic BSPlib. BSP_STYLE chooses bsp_put and bsp_get, their unbuffered forms, or bsp_send.

#include <bsp.h>

#include "transfers.h"

enum { buffered, unbuffered, message_passing };

static const int style = BSP_STYLE;

struct Runtime {
  char* memory;
  /// The destination offsets of the sent messages. With one source per process they are, by
  /// symmetry, also those of the received messages. Otherwise each is its message's tag.
  uint32_t* offsets;
  size_t sent_count;
  int size;
  bool uses_tags;
};

static inline void put(Runtime* runtime, size_t local_offset, unsigned pid, size_t remote_offset,
                       size_t size) {
  char* memory = runtime->memory;
  if (style == message_passing && remote_offset != 0) {
    uint32_t* tag = &runtime->offsets[runtime->sent_count++];
    *tag = (uint32_t)remote_offset;
    bsp_send((int)pid, tag, memory + local_offset, (int)size);
    runtime->size = (int)size;
  } else {
    (style == unbuffered ? bsp_hpput : bsp_put)((int)pid, memory + local_offset, memory,
                                                (int)remote_offset, (int)size);
  }
}

static inline void get(Runtime* runtime, size_t local_offset, unsigned pid, size_t remote_offset,
                       size_t size) {
  char* memory = runtime->memory;
  (style == unbuffered ? bsp_hpget : bsp_get)((int)pid, memory, (int)remote_offset,
                                              memory + local_offset, (int)size);
}

static inline void end_superstep(Runtime* runtime) {
  bsp_sync();
  if (style != message_passing) return;
  if (runtime->uses_tags) {
    const void *tag = NULL, *payload = NULL;
    for (int size = 0; (size = bsp_hpmove(&tag, &payload)) >= 0;)
      memcpy(runtime->memory + *(const uint32_t*)tag, payload, (size_t)size);
  } else {
    for (size_t i = 0; i < runtime->sent_count; ++i)
      bsp_move(runtime->memory + runtime->offsets[i], runtime->size);
  }
  runtime->sent_count = 0;
}

static void set_tag_size(Runtime* runtime, const Workload* workload) {
  runtime->uses_tags = workload->cell.kind != put_cell && workload->cell.kind != get_cell;
  int tag_size = runtime->uses_tags ? sizeof(uint32_t) : 0;
  bsp_set_tagsize(&tag_size);
}

int main(int argc, char** argv) {
  bsp_begin(bsp_nprocs());
  Plan plan;
  if (bsp_pid() == 0) plan = read_plan(argc, argv);
  bsp_push_reg(&plan, sizeof plan);
  bsp_sync();
  bsp_get(0, &plan, 0, &plan, sizeof plan);
  bsp_sync();

  pin_to_cpu(&plan, (unsigned)bsp_pid());
  const Process self = {&plan, (unsigned)bsp_pid(), allocate_pages(get_memory_size(&plan))};
  Runtime runtime = {.memory = self.memory,
                     .offsets = allocate_pages(get_cell_limits(&plan).count * sizeof(uint32_t))};
  bsp_push_reg(self.memory, (int)get_memory_size(&plan));
  bsp_sync();
  prepare_and_time_cells(&runtime, &self, style == message_passing ? set_tag_size : NULL);
  free(runtime.offsets);
  free(self.memory);
  bsp_end();
}
