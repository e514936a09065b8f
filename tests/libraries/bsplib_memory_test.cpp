// BSPlib when memory runs out. Its receive buffers come from aligned_alloc, which is replaced here.
#include <cstdlib>

#include "bsplib_harness.hpp"

static thread_local bool fails_aligned_alloc = false;

extern "C" void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  void* memory = nullptr;
  if (fails_aligned_alloc) return nullptr;
  return posix_memalign(&memory, std::max(alignment, sizeof memory), size) == 0 ? memory : nullptr;
}

namespace lpf::test {
namespace {

void retry_put_after_overflow(const TestProcess& self, bsplib_t bsp) {
  const Bytes payload = make_random_bytes(1, 1000);
  Bytes first(payload.size());
  Bytes second(payload.size());
  const auto put_into = [&](Bytes& buffer, std::size_t size) {
    EXPECT_OK(bsplib_put(bsp, self.get_next_pid(), payload.data(), buffer.data(), 0, size));
  };
  for (Bytes* buffer : {&first, &second})
    EXPECT_OK(bsplib_push_reg(bsp, buffer->data(), buffer->size()));
  EXPECT_OK(bsplib_sync(bsp));
  put_into(first, 1);
  EXPECT_OK(bsplib_sync(bsp));
  const Bytes expected_first = first;

  for (int i = 0; i < 2000; ++i) put_into(second, payload.size());
  fails_aligned_alloc = self.pid == self.get_last_pid();
  EXPECT_EQ(bsplib_sync(bsp), BSPLIB_ERR_OUT_OF_MEMORY);
  fails_aligned_alloc = false;

  put_into(second, payload.size());
  EXPECT_OK(bsplib_sync(bsp));
  EXPECT_BYTES(first, expected_first);
  EXPECT_BYTES(second, payload);
}

TEST(Bsplib, PutWritesCorrectBufferAfterTargetRanOutOfMemory) {
  run_in_both_modes<retry_put_after_overflow>();
}

}  // namespace
}  // namespace lpf::test
