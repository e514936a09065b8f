// Counts the syncs of the collectives. The linker wraps every call of lpf_sync.
#include <lpf/collectives.h>

#include "harness.hpp"

static thread_local int sync_count = 0;

extern "C" lpf_err_t __real_lpf_sync(lpf_t ctx, lpf_sync_attr_t attr);
extern "C" lpf_err_t __wrap_lpf_sync(lpf_t ctx, lpf_sync_attr_t attr) {
  ++sync_count;
  return __real_lpf_sync(ctx, attr);
}

namespace lpf::test {
namespace {

TEST(Collectives, SetUpAndSmallCallsTakeAtMostOneSync) {
  run_section([](const TestProcess& self) {
    self.reserve(3, std::size_t{2} * self.nprocs);
    Bytes local(eager_size);
    const Bytes gathered(eager_size * self.nprocs);
    sync_count = 0;
    const auto count_syncs = [&](lpf_err_t result) {
      expect_code(result, LPF_SUCCESS);
      const int count = sync_count;
      self.sync();
      sync_count = 0;
      return count;
    };
    const lpf_memslot_t local_slot = self.register_global(local);
    const lpf_memslot_t gathered_slot = self.register_global(gathered);
    lpf_coll_t coll = LPF_INVALID_COLL;
    EXPECT_EQ(count_syncs(lpf_collectives_init(self.ctx, self.pid, self.nprocs, 1, eager_size,
                                               eager_size, &coll)),
              1);
    EXPECT_EQ(count_syncs(lpf_allgather(coll, local_slot, gathered_slot, eager_size, false)), 0);
    EXPECT_EQ(count_syncs(lpf_gather(coll, local_slot, gathered_slot, eager_size, 0)), 0);
    EXPECT_EQ(count_syncs(lpf_scatter(coll, gathered_slot, local_slot, eager_size, 0)), 0);
    const lpf_reducer_t no_op = [](std::size_t, const void*, void*) {};
    EXPECT_EQ(count_syncs(lpf_allreduce(coll, local.data(), local_slot, eager_size, no_op)), 1);
    EXPECT_EQ(count_syncs(lpf_collectives_destroy(coll)), 0);
  });
}

}  // namespace
}  // namespace lpf::test
