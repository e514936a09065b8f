#pragma once

#include <algorithm>
#include <bit>
#include <map>

#include "transport/transport.hpp"

namespace lpf {

/// The registered ranges of one slot. They are found through the slot, never by address, and are
/// destroyed with it, so none outlives its pages. A `Registration` is false if it has failed.
template <typename Registration>
class RegistrationCache : public MemoryHandle {
 public:
  using MemoryHandle::MemoryHandle;

  /// The registration that allows `access` to `part`, made on first use; null if there is none.
  [[nodiscard]] const Registration* find_registration(Bytes part, Access access) {
    const std::span<std::byte> bytes = get_registration_range(part);
    const auto [position, is_new] = entries_.try_emplace({bytes.data(), bytes.size()});
    if (is_new && !has_budget(bytes.size())) {
      entries_.erase(position);
      return nullptr;
    }
    auto& [registration, is_writable] = position->second;
    if (is_new) {
      // Writable first, even for a source: one registration then serves both directions.
      registration = register_range(bytes, Access::write);
      is_writable = static_cast<bool>(registration);
      if (!is_writable) registration = register_range(bytes, Access::read);
    }
    return registration && (is_writable || access == Access::read) ? &registration : nullptr;
  }

 protected:
  /// A range that exceeds the budget is tried again on its next use; one that has failed is not.
  [[nodiscard]] virtual bool has_budget(std::size_t /*size*/) const { return true; }

  /// Access::write includes reading.
  virtual Registration register_range(std::span<std::byte> bytes, Access access) = 0;

 private:
  /// Registration commits memory, so a huge slot is registered only around its messages. The
  /// granularity grows with the message, so that few ranges serve all messages.
  [[nodiscard]] std::span<std::byte> get_registration_range(Bytes part) const {
    const std::size_t granularity = std::max(4 * mebibyte, std::bit_floor(part.size()));
    const std::size_t offset = part.data() - range.bytes.data();
    const std::size_t start = offset / granularity * granularity;
    const std::size_t end = (offset + part.size() + granularity - 1) / granularity * granularity;
    return range.bytes.subspan(start, std::min(end, range.bytes.size()) - start);
  }

  /// By start and size: the registration, and whether it is writable.
  std::map<std::pair<std::byte*, std::size_t>, std::pair<Registration, bool>> entries_;
};

}  // namespace lpf
