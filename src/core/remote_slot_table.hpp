#pragma once

#include <lpf/core.h>

#include <cstdint>
#include <map>

#include "support/types.hpp"

namespace lpf {

/// The bytes of lpf_noc_serialize_slot.
struct SlotDescription {
  Pid owner;
  /// Tells a description from other bytes.
  std::uint32_t checksum;
  /// At the owner.
  lpf_memslot_t handle;
  std::uint64_t size;

  [[nodiscard]] static SlotDescription create(Pid owner, lpf_memslot_t handle, std::size_t size) {
    constexpr std::uint64_t multiplier = 0x9e3779b97f4a7c15;
    const std::uint64_t hash =
        (((owner + 1ULL) * multiplier ^ handle) * multiplier ^ size) * multiplier;
    return {owner, static_cast<std::uint32_t>(hash >> 32), handle, size};
  }
  [[nodiscard]] bool is_valid() const { return checksum == create(owner, handle, size).checksum; }
};

static_assert(sizeof(SlotDescription) == 24, "HiCR has space for exactly this size");

/// What the non-collective slots of a process name at other processes.
class RemoteSlotTable {
 public:
  void set_description(lpf_memslot_t slot, const SlotDescription& description) {
    descriptions_[slot][description.owner] = description;
  }

  /// Null if none was set.
  [[nodiscard]] const SlotDescription* find(lpf_memslot_t slot, Pid owner) const {
    const auto by_owner = descriptions_.find(slot);
    if (by_owner == descriptions_.end()) return nullptr;
    const auto found = by_owner->second.find(owner);
    return found == by_owner->second.end() ? nullptr : &found->second;
  }

  /// Returns the descriptions that `slot` had.
  std::map<Pid, SlotDescription> remove_slot(lpf_memslot_t slot) {
    auto node = descriptions_.extract(slot);
    return node ? std::move(node.mapped()) : std::map<Pid, SlotDescription>();
  }

 private:
  std::map<lpf_memslot_t, std::map<Pid, SlotDescription>> descriptions_;
};

}  // namespace lpf
