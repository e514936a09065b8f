#pragma once

#include <lpf/bsplib.h>

#include "harness.hpp"

#define EXPECT_OK(call) EXPECT_EQ(call, BSPLIB_SUCCESS)

namespace lpf::test {

inline bsplib_t create_bsplib(const TestProcess& self, bool safe = true,
                              std::size_t max_unbuffered_count = SIZE_MAX) {
  bsplib_t bsp = nullptr;
  EXPECT_OK(bsplib_create(self.ctx, self.pid, self.nprocs, safe, max_unbuffered_count, &bsp));
  return bsp;
}

/// Runs `Body` in safe mode, and in fast mode with one unbuffered transfer.
template <void (*Body)(const TestProcess&, bsplib_t)>
void run_in_both_modes() {
  run_section([](const TestProcess& self) {
    for (const bool safe : {true, false}) {
      bsplib_t bsp = create_bsplib(self, safe, safe ? SIZE_MAX : 1);
      Body(self, bsp);
      EXPECT_OK(bsplib_destroy(bsp));
    }
    self.expect_usable();
  });
}

}  // namespace lpf::test
