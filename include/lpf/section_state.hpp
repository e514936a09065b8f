/**
 * @file
 * What the groups and queues of a section share. Part of lpf/lpf.hpp.
 */
#ifndef LPF_SECTION_STATE_HPP
#define LPF_SECTION_STATE_HPP

#include <lpf/collectives.h>

#include <algorithm>
#include <lpf/byte_queue.hpp>
#include <memory>
#include <vector>

namespace lpf {
inline namespace v2 {

namespace detail {

class SectionState {
 public:
  /** A global slot for short collectives: the bytes to send, and then those received. */
  struct Staging {
    Registration slot;
    std::size_t receive_offset = 0;
    std::size_t block_size = 0;
  };

  SectionState(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs)
      : ctx_(ctx),
        pid_(pid),
        nprocs_(nprocs),
        short_size_(round_up_to_alignment(total_short_size / nprocs + 1)) {}

  /** A sync as the program sees it: it also delivers the queues. */
  LPF_INLINE void sync() { queues_.empty() ? check_result(lpf_sync(ctx_, 0)) : sync_with_queues(); }

  void add_queue(ByteQueue* queue) {
    queues_.push_back(queue);
    has_new_queue_ = true;
  }
  void remove_queue(ByteQueue* queue) {
    queues_.erase(std::remove(queues_.begin(), queues_.end(), queue), queues_.end());
  }

  /** In bytes. Copying this much per process costs less than registering a range. */
  [[nodiscard]] std::size_t get_short_size() const { return short_size_; }

  /**
   * Collective if it has to grow. It can send a short block to each process, and receive a short
   * block, or one of @p block_size bytes, from each.
   */
  LPF_INLINE const Staging& get_staging(std::size_t block_size) {
    if (staging_.block_size < block_size) grow_staging(block_size);
    return staging_;
  }

  /** Collective. A group of the C library for these sizes, in bytes. */
  LPF_INLINE const lpf_coll_t& get_coll(std::size_t element_size, std::size_t array_size) {
    if (max_element_size_ < element_size || max_array_size_ < array_size)
      grow_coll(element_size, array_size);
    return *coll_;
  }

  /** Local. Valid until the next call. */
  char* get_scratch(std::size_t size) {
    if (scratch_size_ < size) {
      scratch_ = allocate_aligned_bytes(size);
      scratch_size_ = size;
    }
    return scratch_.get();
  }

 private:
  /** In bytes, for all processes together. */
  static constexpr std::size_t total_short_size = 2000;

  LPF_INLINE void sync_for_caller(const void* caller) {
    lpf_attribute_sync(ctx_, caller);
    check_result(lpf_sync(ctx_, 0));
  }

  [[gnu::noinline]] void sync_with_queues() {
    const void* caller = __builtin_return_address(0);
    // A global slot is valid after the sync that follows its registration.
    if (std::exchange(has_new_queue_, false)) sync_for_caller(caller);
    for (bool has_grown = true; has_grown;) {
      for (ByteQueue* queue : queues_) queue->put_outboxes();
      sync_for_caller(caller);
      has_grown = false;
      for (ByteQueue* queue : queues_) {
        if (!queue->has_overflow()) continue;
        queue->grow_inbox();
        has_grown = true;
      }
      if (has_grown) sync_for_caller(caller);
    }
    for (ByteQueue* queue : queues_) queue->collect_received_spans();
  }

  [[gnu::noinline]] void grow_staging(std::size_t min_size) {
    const std::size_t block_size =
        round_up_to_alignment(std::max({min_size, short_size_, 2 * staging_.block_size}));
    const std::size_t send_size = std::max(block_size, short_size_ * nprocs_);
    staging_ = {Registration::allocate_uninitialized(ctx_, send_size + block_size * nprocs_),
                send_size, block_size};
    sync_for_caller(__builtin_return_address(0));
  }

  [[gnu::noinline]] void grow_coll(std::size_t min_element_size, std::size_t min_array_size) {
    const std::size_t element_size = std::max({min_element_size, max_element_size_, max_alignment});
    const std::size_t array_size = std::max(min_array_size, max_array_size_);
    std::shared_ptr<lpf_coll_t> coll(new lpf_coll_t(LPF_INVALID_COLL), [](lpf_coll_t* owned) {
      lpf_collectives_destroy(*owned);
      delete owned;
    });
    lpf_attribute_sync(ctx_, __builtin_return_address(0));
    check_result(
        lpf_collectives_init(ctx_, pid_, nprocs_, 1, element_size, array_size, coll.get()));
    coll_ = std::move(coll);
    max_element_size_ = element_size;
    max_array_size_ = array_size;
  }

  lpf_t ctx_;
  lpf_pid_t pid_;
  lpf_pid_t nprocs_;
  std::size_t short_size_;
  std::vector<ByteQueue*> queues_;
  bool has_new_queue_ = false;
  Staging staging_;
  /** The deleter is type-erased, so a program that does not use it need not link lpf_hl. */
  std::shared_ptr<lpf_coll_t> coll_;
  std::size_t max_element_size_ = 0;
  std::size_t max_array_size_ = 0;
  AlignedBytes scratch_;
  std::size_t scratch_size_ = 0;
};

}  // namespace detail

}  // namespace v2
}  // namespace lpf

#endif
