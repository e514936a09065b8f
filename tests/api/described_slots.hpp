// Helpers for lpf/noc.h.
#pragma once

#include <lpf/noc.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "harness.hpp"

namespace lpf::test {

/// HiCR relies on the size.
using Description = std::array<char, 24>;

inline lpf_memslot_t register_noc(const TestProcess& self, std::span<std::uint8_t> area) {
  lpf_memslot_t slot = LPF_INVALID_MEMSLOT;
  expect_code(lpf_noc_register(self.ctx, area.data(), area.size(), &slot), LPF_SUCCESS);
  return slot;
}

inline Description serialize_slot(const TestProcess& self, lpf_memslot_t slot) {
  Description description{};
  char* bytes = nullptr;
  std::size_t size = 0;
  expect_code(lpf_noc_serialize_slot(self.ctx, slot, &bytes, &size), LPF_SUCCESS);
  EXPECT_EQ(size, description.size());
  std::copy_n(bytes, std::min(size, description.size()), description.begin());
  std::free(bytes);
  return description;
}

/// Collective. Afterwards each pid and `name` refer to that process's `area`.
inline void describe_to_all(const TestProcess& self, lpf_memslot_t area, lpf_memslot_t name) {
  std::vector<Description> descriptions(self.nprocs);
  const Description own = serialize_slot(self, area);
  const lpf_memslot_t source = self.register_local(&own, sizeof own);
  const lpf_memslot_t destination = self.register_global(descriptions);
  for (lpf_pid_t pid = 0; pid < self.nprocs; ++pid)
    self.transfer(Operation::put, pid, source, {destination, self.pid * sizeof own}, sizeof own);
  self.sync();
  self.deregister(destination);
  self.deregister(source);
  for (Description& description : descriptions)
    expect_code(lpf_noc_deserialize_slot(self.ctx, description.data(), name), LPF_SUCCESS);
}

}  // namespace lpf::test
