#pragma once

#include <fcntl.h>

#include "support/error.hpp"
#include "support/raii.hpp"

namespace lpf {

/// A byte through which a rank tells lpfrun's rank wrapper that it is part of a job. One that ends
/// by _exit(0) then fails the job, which MPICH's launcher does only if it wins a race.
class RankStateFlag {
 public:
  enum class State : char { unknown, joined, left };

  /// For lpf-rank. The rank inherits the descriptor.
  [[nodiscard]] static FileDescriptor create() {
    FileDescriptor byte(memfd_create("lpf-rank-state", MFD_ALLOW_SEALING));
    if (!byte || ftruncate(byte.get(), 1) != 0 || fcntl(byte.get(), F_ADD_SEALS, seals) != 0)
      raise_errno("cannot create the shared memory for the state of a rank");
    return byte;
  }

  [[nodiscard]] static State read_state(const FileDescriptor& byte) {
    State state{};
    return pread(byte.get(), &state, 1, 0) == 1 ? state : State::unknown;
  }

  /// For the rank. A wrapper script may have closed the descriptor, or reused its number.
  explicit RankStateFlag(int descriptor) {
    // The kernel adds F_SEAL_EXEC under vm.memfd_noexec.
    const int found_seals = fcntl(descriptor, F_GET_SEALS);
    if (found_seals < 0 || (found_seals & (seals | F_SEAL_WRITE)) != seals) return;
    byte_ = map_pages(1, MAP_SHARED, FileDescriptor(descriptor).get());
    set_joined(true);
  }

  void set_joined(bool is_joined) {
    if (byte_) *byte_ = static_cast<std::byte>(is_joined ? State::joined : State::left);
  }

 private:
  static constexpr int seals = F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL;

  MappedMemory byte_;
};

}  // namespace lpf
