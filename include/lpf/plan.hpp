/**
 * @file
 * Recorded messages. Part of lpf/lpf.hpp.
 */
#ifndef LPF_PLAN_HPP
#define LPF_PLAN_HPP

#include <lpf/plan.h>

#include <lpf/error.hpp>
#include <utility>

namespace lpf {
inline namespace v2 {

class Section;

/**
 * Messages that Section::capture() has recorded; see lpf/plan.h. All processes destroy theirs in
 * the same superstep, and before the section ends.
 */
class Plan {
 public:
  /** Moves the plan. */
  Plan(Plan&& other) noexcept : ctx_(other.ctx_), handle_(std::exchange(other.handle_, nullptr)) {}
  /** Swaps the plans. */
  Plan& operator=(Plan&& other) noexcept {
    std::swap(ctx_, other.ctx_);
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Plan() {
    if (handle_ != nullptr) lpf_plan_destroy(ctx_, handle_);
  }

  /** Moves the messages, and waits only for the processes at their other ends. */
  LPF_INLINE void run() const {
    run([] {});
  }

  /**
   * The same, and calls `overlap()` while they move. It must not change their sources, access their
   * destinations or end their slots; it may sync, and run other plans. The run ends even if it
   * throws.
   */
  template <typename Overlap>
  LPF_INLINE void run(Overlap&& overlap) const {
    // `overlap()` may move or swap this object.
    lpf_t ctx = ctx_;
    lpf_plan_t plan = handle_;
    detail::check_result(lpf_plan_start(ctx, plan));
    try {
      std::forward<Overlap>(overlap)();
    } catch (...) {
      lpf_plan_wait(ctx, plan);
      throw;
    }
    detail::check_result(lpf_plan_wait(ctx, plan));
  }

  /** For a long `overlap()`: advances the messages, and returns whether all have moved. */
  [[nodiscard]] LPF_INLINE bool test() const {
    int is_done = 0;
    detail::check_result(lpf_plan_test(ctx_, handle_, &is_done));
    return is_done != 0;
  }

  /** For the C API. */
  [[nodiscard]] lpf_plan_t handle() const { return handle_; }

 private:
  friend class Section;
  Plan(lpf_t ctx, lpf_plan_t handle) : ctx_(ctx), handle_(handle) {}

  lpf_t ctx_;
  lpf_plan_t handle_;
};

}  // namespace v2
}  // namespace lpf

#endif
