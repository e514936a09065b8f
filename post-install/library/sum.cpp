#include <lpf/bsmp.h>
#include <lpf/collectives.h>
#include <lpf/mpi.h>

#include <numeric>

unsigned allreduce_sum(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, unsigned value) {
  const lpf_reducer_t add = [](size_t n, const void* array, void* into) {
    const auto* values = static_cast<const unsigned*>(array);
    *static_cast<unsigned*>(into) += std::accumulate(values, values + n, 0U);
  };
  lpf_memslot_t slot = LPF_INVALID_MEMSLOT;
  lpf_coll_t coll = LPF_INVALID_COLL;
  lpf_resize_memory_register(ctx, 2);
  lpf_resize_message_queue(ctx, 2 * size_t{nprocs});
  lpf_sync(ctx, LPF_SYNC_DEFAULT);
  lpf_register_global(ctx, &value, sizeof value, &slot);
  lpf_collectives_init(ctx, pid, nprocs, 1, sizeof value, 0, &coll);
  lpf_allreduce(coll, &value, slot, sizeof value, add);
  lpf_sync(ctx, LPF_SYNC_DEFAULT);
  lpf_collectives_destroy(coll);
  lpf_deregister(ctx, slot);
  return value;
}
