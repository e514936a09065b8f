#include "engines/mpirma/ring_window.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <filesystem>

namespace lpf::mpi {
namespace {

/// A network may pin the whole window, so the rings shrink as the processes grow in number.
constexpr std::size_t total_ring_size = 16 * mebibyte;
constexpr std::size_t min_ring_size = 2 * kibibyte;
constexpr std::size_t max_ring_size = 256 * kibibyte;

constexpr std::size_t get_producer_offset(Pid writer) { return std::size_t{writer} * cache_line; }
constexpr std::size_t get_consumer_offset(Pid writer) { return get_producer_offset(writer) + 8; }

/// For this rank's part. An MPI keeps the parts of a host in /dev/shm, and Open MPI hangs if they
/// do not fit. Half of the space is left for the MPI's own use.
std::uintmax_t get_max_window_size(const JobLayout& layout) {
  std::error_code ignored;  // The space is then the largest number.
  return std::filesystem::space("/dev/shm", ignored).available / 2 / layout.local_rank_count;
}

}  // namespace

std::optional<RingWindow> RingWindow::create(const EngineContext& context, MPI_Comm communicator) {
  Bootstrap& bootstrap = context.bootstrap;
  const Pid nprocs = bootstrap.rank_count;
  std::size_t ring_size =
      std::clamp(std::bit_floor(total_ring_size / nprocs), min_ring_size, max_ring_size);
  const auto get_window_size = [&] { return nprocs * (cache_line + ring_size); };
  const auto max_size =
      std::ranges::min(allgather_values(bootstrap, get_max_window_size(context.layout)));
  for (; get_window_size() > max_size; ring_size /= 2) {
    if (ring_size == min_ring_size) return std::nullopt;
  }
  const auto window = Window::allocate(bootstrap, communicator, get_window_size());
  if (!window) return std::nullopt;
  RingWindow rings(*window, bootstrap, ring_size);
  rings.reset_indices(bootstrap);
  return rings;
}

void RingWindow::reset_indices(Bootstrap& bootstrap) {
  LPF_MPI(MPI_Win_flush_all, window_.handle);
  bootstrap.barrier();
  std::memset(window_.base, 0, get_ring_offset(0));
  LPF_MPI(MPI_Win_sync, window_.handle);
  bootstrap.barrier();
}

std::size_t RingWindow::get_ring_offset(Pid writer) const {
  return get_producer_offset(nprocs_) + writer * ring_size_;
}

const std::byte* RingWindow::get_receive_ring(Pid peer) const {
  return window_.base + get_ring_offset(peer);
}

void RingWindow::write_ring(Pid peer, std::size_t offset, Bytes bytes) {
  const auto size = static_cast<int>(bytes.size());
  LPF_MPI(MPI_Put, bytes.data(), size, MPI_BYTE, static_cast<int>(peer),
          static_cast<MPI_Aint>(get_ring_offset(pid_) + offset), size, MPI_BYTE, window_.handle);
}

void RingWindow::publish_producer_index(Pid peer, std::uint64_t index) {
  // MPI orders neither puts nor the bytes of one; only a flush completes them at the target.
  LPF_MPI(MPI_Win_flush, static_cast<int>(peer), window_.handle);
  store_index(peer, get_producer_offset(pid_), index);
}

void RingWindow::publish_consumer_index(Pid peer, std::uint64_t index) {
  // Orders our reads of the ring before the peer's next writes.
  LPF_MPI(MPI_Win_sync, window_.handle);
  store_index(peer, get_consumer_offset(pid_), index);
}

void RingWindow::store_index(Pid peer, std::size_t offset, std::uint64_t index) const {
  const auto rank = static_cast<int>(peer);
  LPF_MPI(MPI_Accumulate, &index, 1, MPI_UINT64_T, rank, static_cast<MPI_Aint>(offset), 1,
          MPI_UINT64_T, MPI_REPLACE, window_.handle);
  LPF_MPI(MPI_Win_flush, rank, window_.handle);
}

std::uint64_t RingWindow::peek_index(std::size_t offset) const {
  return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(window_.base + offset))
      .load(std::memory_order_relaxed);
}

std::uint64_t RingWindow::peek_producer_index(Pid peer) const {
  return peek_index(get_producer_offset(peer));
}

std::uint64_t RingWindow::load_index(std::size_t offset, std::uint64_t last_index) const {
  // A plain load sees that an update has begun, but only MPI's own read is atomic with it.
  if (peek_index(offset) == last_index) return last_index;
  const auto rank = static_cast<int>(pid_);
  std::uint64_t index = 0;
  LPF_MPI(MPI_Fetch_and_op, &last_index, &index, MPI_UINT64_T, rank, static_cast<MPI_Aint>(offset),
          MPI_NO_OP, window_.handle);
  LPF_MPI(MPI_Win_flush_local, rank, window_.handle);
  LPF_MPI(MPI_Win_sync, window_.handle);
  return index;
}

std::uint64_t RingWindow::get_producer_index(Pid peer, std::uint64_t last_index) {
  return load_index(get_producer_offset(peer), last_index);
}

std::uint64_t RingWindow::get_consumer_index(Pid peer, std::uint64_t last_index) {
  return load_index(get_consumer_offset(peer), last_index);
}

}  // namespace lpf::mpi
