#include "traffic.h"

#include <stdlib.h>

#include "section.h"
#include "workload.h"

enum { source_byte = 0x5a };

static size_t get_buffer_size(const Traffic* traffic) {
  return (traffic->count + 1) * traffic->size;
}

static int is_origin(const Traffic* traffic, size_t message) {
  return traffic->pattern != all_to_one || message % traffic->process_count == traffic->pid;
}

void init_traffic(Traffic* traffic) {
  const size_t buffer_size = get_buffer_size(traffic);
  traffic->memory = allocate_pages(2 * buffer_size);
  memset(traffic->memory, source_byte, buffer_size);
  memset(traffic->memory + buffer_size, 0, buffer_size);
  traffic->offsets = allocate_pages(traffic->count * sizeof *traffic->offsets);
  for (size_t i = 0; i < traffic->count; ++i) {
    const size_t offset = traffic->pattern == overlapping ? i % traffic->size : i * traffic->size;
    traffic->offsets[i] = (uint32_t)offset;
  }
  shuffle(traffic->offsets, traffic->count);
  check_result(lpf_register_global(traffic->ctx, traffic->memory, 2 * buffer_size, &traffic->slot));
  checked_sync(traffic->ctx);
}

double run_traffic(const Traffic* traffic) {
  const lpf_pid_t peer =
      traffic->pattern == all_to_one ? 0 : (traffic->pid + 1) % traffic->process_count;
  const lpf_memslot_t slot = traffic->slot;
  const size_t size = traffic->size;
  checked_sync(traffic->ctx);
  const double start = get_wall_seconds();
  for (size_t i = 0; i < traffic->count; ++i) {
    if (!is_origin(traffic, i)) continue;
    const size_t destination = get_buffer_size(traffic) + traffic->offsets[i];
    check_result(traffic->is_get ? lpf_get(traffic->ctx, peer, slot, i * size, slot, destination,
                                           size, LPF_MSG_DEFAULT)
                                 : lpf_put(traffic->ctx, slot, i * size, peer, slot, destination,
                                           size, LPF_MSG_DEFAULT));
  }
  checked_sync(traffic->ctx);
  checked_sync(traffic->ctx);  // Until the slowest process has finished.
  return get_wall_seconds() - start;
}

void destroy_traffic(Traffic* traffic) {
  const int receives_all = traffic->pattern != all_to_one || traffic->pid == 0;
  const char* destinations = traffic->memory + get_buffer_size(traffic);
  for (size_t i = 0; i < traffic->count; ++i) {
    const int receives = traffic->is_get ? is_origin(traffic, i) : receives_all;
    const char* first = destinations + traffic->offsets[i];
    if (receives && (first[0] != source_byte || first[traffic->size - 1] != source_byte)) {
      fail("message %zu never reached process %u", i, traffic->pid);
    }
  }
  check_result(lpf_deregister(traffic->ctx, traffic->slot));
  free(traffic->offsets);
  free(traffic->memory);
}
