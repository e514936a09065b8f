#pragma once

#include <cstdint>
#include <optional>
#include <utility>

namespace lpf {

/// Detects that every process waits, and that no message is left to end a wait.
///
/// One token visits the processes in a ring that starts at process 0, and moves on only from one
/// that is *idle*: it waits, and its peers have handled all that it has sent. The token sums their
/// activity counts. If two laps give the same sum, no process has done anything between its two
/// visits, and so none ever will. The next lap then carries that verdict.
class DeadlockDetector {
 public:
  using Token = std::uint32_t;

  explicit DeadlockDetector(bool is_first) : is_first_(is_first) {
    if (is_first) token_ = 0;
  }

  void receive_token(Token token) { token_ = token; }
  [[nodiscard]] bool has_token() const { return token_.has_value(); }
  [[nodiscard]] bool has_verdict() const { return (token_.value_or(0) & verdict_flag) != 0; }

  /// For an idle process with the token: returns it for the next process. A wait in a barrier ends
  /// by itself if all are in it, so `is_outside_barrier` must be true for some process.
  [[nodiscard]] Token pass_token(std::uint64_t activity_count, bool is_outside_barrier) {
    Token token = token_.value_or(0);
    token_.reset();
    if ((token & verdict_flag) != 0) return token;
    if (is_first_) {
      if (std::exchange(last_lap_, token) == token && (token & waiter_flag) != 0)
        return verdict_flag;
      token = 0;
    }
    return ((token + activity_count) & (waiter_flag - 1)) | (token & waiter_flag) |
           (is_outside_barrier ? waiter_flag : 0);
  }

 private:
  static constexpr Token waiter_flag = 1U << 30;
  static constexpr Token verdict_flag = 1U << 31;

  const bool is_first_;
  std::optional<Token> token_;
  Token last_lap_ = 0;
};

}  // namespace lpf
