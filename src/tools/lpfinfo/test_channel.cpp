#include "tools/lpfinfo/test_channel.hpp"

#include <lpf/plan.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <numeric>

#include "support/clock.hpp"
#include "support/error.hpp"

namespace lpf::tools {
namespace {

/// An eager message, one above the 8 KiB to which some NICs are limited, and a rendezvous one.
constexpr std::array<size_t, 3> message_sizes{8, 12'001, 128 * kibibyte + 3};
constexpr size_t verified_size = std::accumulate(message_sizes.begin(), message_sizes.end(), 0UL);
constexpr size_t timed_size = 4 * mebibyte;
constexpr size_t max_scattered_size = 32;

/// The buffer has the source, then the destination of the puts, then that of the gets.
constexpr size_t put_offset = timed_size;
constexpr size_t get_offset = 2 * timed_size;
constexpr size_t buffer_size = get_offset + verified_size;

/// Differs between processes, rounds and offsets, so that stale or misplaced bytes are detected.
unsigned char get_pattern_byte(Pid pid, unsigned round_index, size_t offset) {
  const std::uint64_t key =
      (std::uint64_t{pid} << 40) + (std::uint64_t{round_index} << 20) + offset;
  const std::uint64_t product = key * 0x9e3779b97f4a7c15;
  return static_cast<unsigned char>(((product ^ (product >> 32)) * 0x9e3779b97f4a7c15) >> 56);
}

/// The shortest of `count` durations of `action`, since interference only adds time.
double measure_min_seconds(int count, const auto& prepare, const auto& action) {
  double min_seconds = std::numeric_limits<double>::max();
  for (int i = 0; i < count; ++i) {
    prepare();
    const auto start = Clock::now();
    action();
    min_seconds =
        std::min(min_seconds, std::chrono::duration<double>(Clock::now() - start).count());
  }
  return min_seconds;
}

}  // namespace

void check_result(lpf_err_t result) {
  if (result == LPF_ERR_OUT_OF_MEMORY) throw std::bad_alloc();
  if (result != LPF_SUCCESS) throw AlreadyReportedError(lpf_last_error());
}

TestChannel::TestChannel(lpf_t context, Pid pid, Pid nprocs)
    : context_(context), pid_(pid), nprocs_(nprocs), buffer_(new unsigned char[buffer_size]) {
  check_result(lpf_resize_memory_register(context_, 2));
  check_result(
      lpf_resize_message_queue(context_, 4 * message_sizes.size() + (pid == 0 ? nprocs : 0)));
  sync();
  check_result(lpf_register_global(context_, buffer_.get(), buffer_size, &slot_));
  sync();
}

void TestChannel::sync() { check_result(lpf_sync(context_, LPF_SYNC_DEFAULT)); }

void TestChannel::put_source(Pid partner, size_t offset, size_t size) {
  lpf_put(context_, slot_, offset, partner, slot_, put_offset + offset, size, LPF_MSG_DEFAULT);
}

std::vector<std::string> TestChannel::gather_blobs(std::string blob, size_t size) {
  blob.resize(size);
  blob.resize(pid_ == 0 ? nprocs_ * size : size);
  lpf_memslot_t slot = 0;
  check_result(lpf_register_global(context_, blob.data(), blob.size(), &slot));
  sync();
  if (pid_ != 0) lpf_put(context_, slot, 0, 0, slot, pid_ * size, size, LPF_MSG_DEFAULT);
  sync();
  check_result(lpf_deregister(context_, slot));
  std::vector<std::string> blobs;
  for (size_t offset = 0; offset < blob.size(); offset += size)
    blobs.push_back(blob.substr(offset, size));
  return blobs;
}

std::string TestChannel::scatter_blobs(const std::map<Pid, std::string>& blobs) {
  std::string sources;
  for (const auto& [target, blob] : blobs) sources += blob;
  lpf_memslot_t slot = 0;
  check_result(lpf_register_local(context_, sources.data(), sources.size(), &slot));
  std::memset(buffer_.get(), 0, max_scattered_size);
  size_t offset = 0;
  for (const auto& [target, blob] : blobs) {
    lpf_put(context_, slot, offset, target, slot_, 0, blob.size(), LPF_MSG_DEFAULT);
    offset += blob.size();
  }
  sync();
  check_result(lpf_deregister(context_, slot));
  return {buffer_.get(), buffer_.get() + max_scattered_size};
}

bool TestChannel::verify_data(std::optional<Pid> partner) {
  ++round_index_;
  if (!partner) {
    sync();
    return true;
  }
  for (size_t i = 0; i < verified_size; ++i) buffer_[i] = get_pattern_byte(pid_, round_index_, i);
  size_t offset = 0;
  for (const size_t size : message_sizes) {
    put_source(*partner, offset, size);
    lpf_get(context_, *partner, slot_, offset, slot_, get_offset + offset, size, LPF_MSG_DEFAULT);
    offset += size;
  }
  sync();
  for (size_t i = 0; i < verified_size; ++i) {
    const unsigned char expected = get_pattern_byte(*partner, round_index_, i);
    if (buffer_[put_offset + i] != expected || buffer_[get_offset + i] != expected) return false;
  }
  return true;
}

// Unlike a sync, the run of a plan involves only the pair.
double TestChannel::measure_latency(std::optional<Pid> partner) {
  constexpr int batch_count = 10;
  constexpr int batch_size = 20;
  lpf_plan_t plan = nullptr;
  check_result(lpf_plan_begin_capture(context_));
  if (partner) put_source(*partner, 0, message_sizes.front());
  check_result(lpf_plan_end_capture(context_, &plan));
  const auto run_batch = [&] {
    for (int i = 0; i < batch_size; ++i) {
      check_result(lpf_plan_start(context_, plan));
      check_result(lpf_plan_wait(context_, plan));
    }
  };
  const double batch_seconds = measure_min_seconds(
      batch_count, [] {}, run_batch);
  check_result(lpf_plan_destroy(context_, plan));
  return batch_seconds / batch_size;
}

LinkSpeed TestChannel::measure_speed(std::optional<Pid> partner) {
  constexpr int transfer_count = 4;
  const double latency_seconds = measure_latency(partner);
  if (partner) std::memset(buffer_.get(), 1, timed_size);
  // The first sync waits for the slowest pair, and the second for processes that slept meanwhile.
  const auto align_processes = [&] {
    sync();
    sync();
  };
  // After its exchange, a sync waits only for the caller's own transfers.
  const auto transfer = [&] {
    if (partner) put_source(*partner, 0, timed_size);
    sync();
  };
  return {latency_seconds,
          timed_size / measure_min_seconds(transfer_count, align_processes, transfer)};
}

}  // namespace lpf::tools
