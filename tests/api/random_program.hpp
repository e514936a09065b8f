// Programs of several supersteps as plain data, and their run against a sequential model.
#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <vector>

#include "harness.hpp"

namespace lpf::test {

/// For lpf-soak: delays one call in eight, by up to 32 ms, so that the other processes go to sleep.
void inject_delay();

/// For a property without shrinking. RC_PARAMS overrides the seeds and `case_count`.
void for_each_seed(int case_count, const std::function<void(unsigned)>& test);

/// One statement, executed by all processes. Any sequence of them is a legal program, so a
/// failing one can be shrunk freely.
struct Action {
  /// After `capture`, the other messages of the superstep move as a plan.
  enum Kind { put, get, register_global, register_local, deregister, resize, capture, sync };
  /// Who sends to whom. The seed picks the processes, and may pick the same one twice.
  enum Pattern { one_pair, shift, all_to_one, all_to_all };
  /// The destination offsets of one sender's messages.
  enum Layout { contiguous, backwards, scattered, same_offset };

  Kind kind = sync;
  std::uint32_t seed = 0;
  Pattern pattern = one_pair;
  Layout layout = contiguous;
  std::size_t size = 0;   ///< Bytes in each message.
  std::size_t count = 0;  ///< Messages from each sender to each of its targets.
};

std::ostream& operator<<(std::ostream& stream, const Action& action);

/// Collective. Runs `program` and a last sync. After each sync, the caller's memory must be what
/// applying that superstep's messages in some order gives; if not, it fails the test and throws.
void run_against_model(const TestProcess& self, const std::vector<Action>& program);

}  // namespace lpf::test
