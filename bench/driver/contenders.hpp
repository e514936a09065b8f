#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace bench {

enum class Role { floor, engine, peer, library, collective, plan };

/// The engines on which the libraries are timed. Their contenders are named LIBRARY@ENGINE.
inline constexpr std::array<std::string_view, 3> library_engines{"pthread", "mpimsg", "hybrid"};

/// A benchmark program and its launch parameters.
struct Contender {
  std::string name;
  Role role;
  std::string_view program;  ///< In the directory of lpf-bench.
  std::string_view engine;   ///< For lpfrun; empty to start the program directly.
  bool spans_hosts;
  std::string_view skip_reason;            ///< Empty if the contender can run.
  std::vector<std::string> environment{};  ///< NAME=VALUE.
  std::vector<std::string> options{};      ///< For lpfrun.
};

/// Expands a group or a contender name. Throws std::runtime_error for any other name.
[[nodiscard]] std::vector<const Contender*> expand_contenders(const std::string& name);

[[nodiscard]] std::string format_contender_names();

/// Keeps the contenders that can run on `hosts`, and prints why each other one is skipped. Throws
/// if none remains.
[[nodiscard]] std::vector<const Contender*> filter_runnable(
    std::vector<const Contender*> contenders, const std::string& hosts);

}  // namespace bench
