/**
 * @file
 * Typed message queues. Part of lpf/lpf.hpp.
 */
#ifndef LPF_QUEUE_HPP
#define LPF_QUEUE_HPP

#include <cstddef>
#include <cstring>
#include <iterator>
#include <lpf/byte_queue.hpp>
#include <lpf/section_state.hpp>
#include <lpf/traits.hpp>
#include <memory>
#include <utility>

namespace lpf {
inline namespace v2 {

class Section;

/** Contiguous values that a Queue has received. */
template <typename T>
class View {
 public:
  using value_type = T;     /**< As in a container. */
  using pointer = const T*; /**< As in a container. */

  /** The values from @p first to before @p last. */
  View(const T* first, const T* last) : begin_(first), end_(last) {}

  /** The first value. */
  [[nodiscard]] const T* begin() const { return begin_; }
  /** Past the last value. */
  [[nodiscard]] const T* end() const { return end_; }
  /** The same as begin(). */
  [[nodiscard]] const T* data() const { return begin_; }
  /** The number of values. */
  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(end_ - begin_); }
  /** Whether size() is 0. */
  [[nodiscard]] bool empty() const { return begin_ == end_; }
  /** Unchecked. */
  const T& operator[](std::size_t index) const { return begin_[index]; }

 private:
  const T* begin_;
  const T* end_;
};

/**
 * Sends any number of values to any process; see Section::create_queue().
 *
 * Each Section::sync(), and each collective, replaces the contents of the queue with the values
 * sent to this process since the one before. They are ordered by the sender's pid, and then as they
 * were sent. A process may send while it iterates.
 *
 * All processes create and destroy their queues in the same order, and before the section ends.
 */
template <typename T>
class Queue {
  static_assert(
      detail::is_bitwise_copyable<T>,
      "a queue's values are copied as bytes, so they cannot be pointers or own resources");
  static_assert(alignof(T) <= detail::max_alignment, "a queue aligns values to at most 64 bytes");
  using Span = detail::ByteQueue::Span;

 public:
  /** Over the received values. Valid until the next sync. */
  class Iterator {
   public:
    using iterator_category = std::forward_iterator_tag; /**< For std::iterator_traits. */
    using value_type = T;                                /**< For std::iterator_traits. */
    using difference_type = std::ptrdiff_t;              /**< For std::iterator_traits. */
    using pointer = const T*;                            /**< For std::iterator_traits. */
    using reference = const T&;                          /**< For std::iterator_traits. */

    /** The end of every queue. */
    Iterator() = default;

    /** The value. */
    const T& operator*() const { return *value_; }
    /** A member of the value. */
    const T* operator->() const { return value_; }
    /** Advances. */
    Iterator& operator++() {
      if (__builtin_expect(++value_ == span_end_, 0)) enter_next_span();
      return *this;
    }
    /** Advances, and returns the previous position. */
    Iterator operator++(int) { return std::exchange(*this, ++Iterator(*this)); }
    /** Whether the positions are the same. */
    bool operator==(const Iterator& other) const { return value_ == other.value_; }
    /** Whether they differ. */
    bool operator!=(const Iterator& other) const { return value_ != other.value_; }

   private:
    friend class Queue;

    explicit Iterator(const std::vector<Span>& spans)
        : next_span_(spans.data()), spans_end_(spans.data() + spans.size()) {
      enter_next_span();
    }

    void enter_next_span() {
      while (next_span_ != spans_end_ && next_span_->begin == next_span_->end) ++next_span_;
      const View<T> values = get_values(next_span_ == spans_end_ ? Span() : *next_span_++);
      value_ = values.begin();
      span_end_ = values.end();
    }

    const T* value_ = nullptr;
    const T* span_end_ = nullptr;
    const Span* next_span_ = nullptr;
    const Span* spans_end_ = nullptr;
  };

  /** Copies @p value, for the next sync to deliver to @p pid, which may be the caller. */
  LPF_INLINE void send(lpf_pid_t pid, const T& value) {
    ::new (bytes_->append_bytes(pid, sizeof(T))) T(value);
  }

  /** The same for each value of a contiguous range. */
  template <typename Range>
  void send_range(lpf_pid_t pid, const Range& values) {
    static_assert(std::is_same_v<std::remove_const_t<detail::Element<const Range>>, T>,
                  "the range's elements must be of the queue's type");
    const std::size_t size = std::size(values) * sizeof(T);
    std::copy_n(reinterpret_cast<const char*>(std::data(values)), size,
                bytes_->append_bytes(pid, size));
  }

  /** The first received value. */
  [[nodiscard]] Iterator begin() const { return Iterator(bytes_->get_received_spans()); }
  /** Past the last. */
  [[nodiscard]] Iterator end() const { return {}; }
  /** The number of received values. */
  [[nodiscard]] std::size_t size() const { return bytes_->get_received_size() / sizeof(T); }
  /** Whether size() is 0. */
  [[nodiscard]] bool empty() const { return size() == 0; }

  /**
   * The received values that @p pid has sent. The next sync overwrites them, so they must not be
   * the source of a put or of a collective.
   */
  [[nodiscard]] View<T> get_values_from(lpf_pid_t pid) const {
    bytes_->check_pid("Queue::get_values_from", pid);
    return get_values(bytes_->get_received_spans()[pid]);
  }

 private:
  friend class Section;

  struct Deleter {
    void operator()(detail::ByteQueue* queue) const {
      state->remove_queue(queue);
      delete queue;
    }
    std::shared_ptr<detail::SectionState> state;
  };

  Queue(const std::shared_ptr<detail::SectionState>& state, lpf_t ctx, lpf_pid_t pid,
        lpf_pid_t nprocs)
      : bytes_(new detail::ByteQueue(ctx, pid, nprocs, alignof(T)), Deleter{state}) {
    state->add_queue(bytes_.get());
  }

  static View<T> get_values(Span span) {
    return {reinterpret_cast<const T*>(span.begin), reinterpret_cast<const T*>(span.end)};
  }

  std::unique_ptr<detail::ByteQueue, Deleter> bytes_;
};

}  // namespace v2
}  // namespace lpf

#endif
