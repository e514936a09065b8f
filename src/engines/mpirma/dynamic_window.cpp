#include "engines/mpirma/dynamic_window.hpp"

#include <unistd.h>

#include <algorithm>

namespace lpf::mpi {
namespace {

/// Open MPI's limit was 32 before version 4.1.
constexpr std::size_t max_attached_count = 32;

/// An MPI may pin what is attached, which would commit all of a huge, sparse slot.
constexpr std::size_t max_attached_size = 1024 * mebibyte;

/// Open MPI rounds an attached region out to whole pages.
bool have_common_page(Bytes first, Bytes second) {
  const auto get_page = [](const std::byte& byte) {
    return reinterpret_cast<std::uintptr_t>(&byte) / getpagesize();
  };
  return get_page(first.front()) <= get_page(second.back()) &&
         get_page(second.front()) <= get_page(first.back());
}

}  // namespace

struct DynamicWindow::Region final : MemoryHandle {
  enum class State { detached, attached, rejected };

  Region(DynamicWindow& window, const MemoryRange& slot_range)
      : MemoryHandle(slot_range),
        owner(window),
        state(range.bytes.size() > max_attached_size ? State::rejected : State::detached) {}
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region() override {
    if (state != State::attached) return;
    MPI_Win_detach(owner.window_.handle, range.bytes.data());
    std::erase(owner.attached_regions_, this);
  }

  DynamicWindow& owner;
  State state;
};

DynamicWindow::DynamicWindow(Window window) : window_(window) {
  attached_regions_.reserve(max_attached_count);
}

std::unique_ptr<MemoryHandle> DynamicWindow::register_memory(const MemoryRange& range) {
  return std::make_unique<Region>(*this, range);
}

bool DynamicWindow::try_attach(Region& region) {
  if (region.state != Region::State::detached) return region.state == Region::State::attached;
  const std::span<std::byte> bytes = region.range.bytes;
  const auto overlaps = [&](const Region* other) {
    return have_common_page(bytes, other->range.bytes);
  };
  if (attached_regions_.size() == max_attached_count ||
      std::ranges::any_of(attached_regions_, overlaps))
    return false;
  const bool is_attached =
      MPI_Win_attach(window_.handle, bytes.data(), std::ssize(bytes)) == MPI_SUCCESS;
  region.state = is_attached ? Region::State::attached : Region::State::rejected;
  if (is_attached) attached_regions_.push_back(&region);
  return is_attached;
}

RemoteDescriptor DynamicWindow::get_remote_descriptor(MemoryHandle& memory, Bytes part) {
  if (!try_attach(static_cast<Region&>(memory))) return {};
  MPI_Aint address = 0;
  LPF_MPI(MPI_Get_address, part.data(), &address);
  return {.address = static_cast<std::uint64_t>(address)};
}

void DynamicWindow::start_rma(Pid peer, Direction direction,
                              const TransferDescriptor& transfer) const {
  const auto rank = static_cast<int>(peer);
  const auto size = static_cast<int>(transfer.size);
  const auto address = static_cast<MPI_Aint>(transfer.remote.address);
  if (direction == Direction::outbound) {
    LPF_MPI(MPI_Put, transfer.local, size, MPI_BYTE, rank, address, size, MPI_BYTE, window_.handle);
  } else {
    LPF_MPI(MPI_Get, transfer.local, size, MPI_BYTE, rank, address, size, MPI_BYTE, window_.handle);
  }
}

}  // namespace lpf::mpi
