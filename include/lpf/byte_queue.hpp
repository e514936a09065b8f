/**
 * @file
 * The protocol of a Queue. Part of lpf/lpf.hpp.
 */
#ifndef LPF_BYTE_QUEUE_HPP
#define LPF_BYTE_QUEUE_HPP

#include <algorithm>
#include <cstring>
#include <lpf/registration.hpp>
#include <utility>
#include <vector>

namespace lpf {
inline namespace v2 {

namespace detail {

/**
 * Each process has one outbox per target, and an inbox with one region per origin. An outbox is
 * sent as one put: a header with its size, and then its values.
 *
 * If it exceeds its region, the origin sends only the header, and sets a flag on all processes.
 * These then enlarge their inboxes and publish the new regions, and the origin sends again.
 */
class ByteQueue {
 public:
  struct Span {
    const char* begin = nullptr;
    const char* end = nullptr;
  };

  ByteQueue(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, std::size_t value_alignment)
      : ctx_(ctx),
        pid_(pid),
        nprocs_(nprocs),
        header_size_(std::max(sizeof(std::size_t), value_alignment)),
        outboxes_(nprocs),
        received_(nprocs),
        control_(std::size_t{2} * nprocs + 1),
        control_slot_(
            Registration::register_global(ctx, control_.data(), control_.size() * sizeof(Extent))) {
    const std::size_t region_size = round_up_to_alignment(
        std::clamp(initial_inbox_size / nprocs, max_alignment, max_initial_region_size));
    inbox_ = Registration::allocate_uninitialized(ctx, region_size * nprocs);
    for (lpf_pid_t peer = 0; peer < nprocs; ++peer) {
      get_local_region(peer) = {peer * region_size, region_size};
      get_remote_region(peer) = {pid * region_size, region_size};
      write_header(inbox_.data() + peer * region_size, 0);
    }
    get_flags() = {0, 1};
  }

  /** Returns where to write @p size more bytes for @p pid. */
  LPF_INLINE char* append_bytes(lpf_pid_t pid, std::size_t size) {
    check_pid("Queue::send", pid);
    Outbox& outbox = outboxes_[pid];
    if (size > static_cast<std::size_t>(outbox.end - outbox.cursor)) grow_outbox(outbox, size);
    return std::exchange(outbox.cursor, outbox.cursor + size);
  }

  LPF_INLINE void check_pid(const char* call, lpf_pid_t pid) const {
    if (pid >= nprocs_)
      throw_invalid_argument(call, ": pid=", pid, " is out of range: nprocs is ", nprocs_);
  }

  /** By origin. */
  [[nodiscard]] const std::vector<Span>& get_received_spans() const { return received_; }
  [[nodiscard]] std::size_t get_received_size() const { return received_size_; }

  /** Before a sync: puts each outbox that fits its region, and empties it. */
  void put_outboxes() {
    for (lpf_pid_t target = get_next_pid(pid_); target != pid_; target = get_next_pid(target)) {
      Outbox& outbox = outboxes_[target];
      const auto size = static_cast<std::size_t>(outbox.cursor - outbox.begin);
      if (size == 0) continue;
      const Extent region = get_remote_region(target);
      const bool does_fit = header_size_ + size <= region.size;
      write_header(outbox.memory.get(), size);
      check_result(lpf_put(ctx_, outbox.slot.handle(), 0, target, inbox_.handle(), region.offset,
                           header_size_ + (does_fit ? size : 0), 0));
      if (does_fit) outbox.cursor = outbox.begin;
      has_local_overflow_ |= !does_fit;
    }
    if (!has_local_overflow_) return;
    const std::size_t offset = (control_.size() - 1) * sizeof(Extent);
    check_result(lpf_multicast(ctx_, control_slot_.handle(), offset + sizeof(std::size_t), nprocs_,
                               control_slot_.handle(), offset, sizeof(std::size_t)));
  }

  /** After that sync; the same on all processes. */
  [[nodiscard]] bool has_overflow() { return has_local_overflow_ || get_flags().offset != 0; }

  /** Collective. After the next sync, every outbox fits its region. */
  [[gnu::noinline]] void grow_inbox() {
    std::fill(received_.begin(), received_.end(), Span());
    received_size_ = 0;
    std::vector<Extent> regions(nprocs_);
    std::size_t inbox_size = 0;
    for (lpf_pid_t origin = 0; origin < nprocs_; ++origin) {
      const Extent old_region = get_local_region(origin);
      // Every region gets spare capacity, so that those of similar size do not overflow in turn.
      const std::size_t size = header_size_ + 2 * read_header(inbox_.data() + old_region.offset);
      regions[origin] = {inbox_size, std::max(old_region.size, round_up_to_alignment(size))};
      inbox_size += regions[origin].size;
    }
    const Registration old_inbox =
        std::exchange(inbox_, Registration::allocate_uninitialized(ctx_, inbox_size));
    for (lpf_pid_t origin = 0; origin < nprocs_; ++origin) {
      const Extent old_region = std::exchange(get_local_region(origin), regions[origin]);
      const char* old_bytes = old_inbox.data() + old_region.offset;
      const std::size_t size = header_size_ + read_header(old_bytes);
      std::memcpy(inbox_.data() + regions[origin].offset, old_bytes,
                  size <= old_region.size ? size : header_size_);
      check_result(lpf_put(ctx_, control_slot_.handle(), origin * sizeof(Extent), origin,
                           control_slot_.handle(), (std::size_t{nprocs_} + pid_) * sizeof(Extent),
                           sizeof(Extent), 0));
    }
    has_local_overflow_ = false;
    get_flags().offset = 0;
  }

  /** After a sync without overflow: replaces the received spans. */
  void collect_received_spans() {
    std::swap(outboxes_[pid_], own_values_);
    outboxes_[pid_].cursor = outboxes_[pid_].begin;
    received_[pid_] = {own_values_.begin, own_values_.cursor};
    received_size_ = static_cast<std::size_t>(own_values_.cursor - own_values_.begin);
    for (lpf_pid_t origin = get_next_pid(pid_); origin != pid_; origin = get_next_pid(origin)) {
      char* header = inbox_.data() + get_local_region(origin).offset;
      const std::size_t size = read_header(header);
      write_header(header, 0);
      received_[origin] = {header + header_size_, header + header_size_ + size};
      received_size_ += size;
    }
  }

 private:
  /** In bytes. Short queues never grow, and a large job does not pay for that per pair. */
  static constexpr std::size_t initial_inbox_size = std::size_t{64} << 10;
  static constexpr std::size_t max_initial_region_size = std::size_t{4} << 10;
  static constexpr std::size_t min_outbox_size = 256;

  struct Outbox {
    /** Of the values, which follow the header. */
    char* cursor = nullptr;
    char* end = nullptr;
    char* begin = nullptr;
    AlignedBytes memory;
    Registration slot;
  };

  static std::size_t read_header(const char* header) {
    std::size_t size = 0;
    std::memcpy(&size, header, sizeof size);
    return size;
  }
  static void write_header(char* header, std::size_t size) {
    std::memcpy(header, &size, sizeof size);
  }

  [[nodiscard]] lpf_pid_t get_next_pid(lpf_pid_t pid) const {
    return pid + 1 < nprocs_ ? pid + 1 : 0;
  }

  /** The region of this process's inbox for @p origin. */
  Extent& get_local_region(lpf_pid_t origin) { return control_[origin]; }
  /** The region of @p target's inbox for this process. */
  Extent& get_remote_region(lpf_pid_t target) { return control_[std::size_t{nprocs_} + target]; }
  /** The overflow flag that others set, and the 1 with which this process sets theirs. */
  Extent& get_flags() { return control_.back(); }

  [[gnu::noinline, gnu::cold]] void grow_outbox(Outbox& outbox, std::size_t extra_size) {
    const auto size = static_cast<std::size_t>(outbox.cursor - outbox.begin);
    const std::size_t capacity = std::max({size + extra_size, 2 * size, min_outbox_size});
    AlignedBytes memory = allocate_aligned_bytes(header_size_ + capacity);
    outbox.slot = Registration::register_local(ctx_, memory.get(), header_size_ + capacity);
    char* begin = std::fill_n(memory.get(), header_size_, '\0');
    outbox.cursor = std::copy_n(outbox.begin, size, begin);
    outbox.end = begin + capacity;
    outbox.begin = begin;
    outbox.memory = std::move(memory);
  }

  lpf_t ctx_;
  lpf_pid_t pid_;
  lpf_pid_t nprocs_;
  std::size_t header_size_;
  std::vector<Outbox> outboxes_;
  /** What this process has sent to itself. It alternates with that outbox, so needs no copy. */
  Outbox own_values_;
  std::vector<Span> received_;
  std::size_t received_size_ = 0;
  bool has_local_overflow_ = false;
  /** The local regions, the remote regions and the flags. */
  std::vector<Extent> control_;
  Registration control_slot_;
  Registration inbox_;
};

}  // namespace detail

}  // namespace v2
}  // namespace lpf

#endif
