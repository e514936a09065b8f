#include "transport/bootstrap.hpp"

#include <algorithm>
#include <map>

#include "support/error.hpp"
#include "support/sockets.hpp"

namespace lpf {

bool Bootstrap::allreduce_and(bool value) {
  return std::ranges::count(allgather_values(*this, value), false) == 0;
}

namespace {

/// Empty if `step` succeeds.
std::string run_and_format_error(const Bootstrap& bootstrap,
                                 const std::function<void()>& step) try {
  step();
  return {};
} catch (const std::exception& error) {
  return fmt::format("process {} on {}: {}", bootstrap.rank, get_host_name(), error.what());
}

}  // namespace

void run_collectively(Bootstrap& bootstrap, const std::function<void()>& step) {
  const std::string message = run_and_format_error(bootstrap, step);
  if (bootstrap.allreduce_and(message.empty())) return;
  for (const std::string& each : bootstrap.allgather(message)) {
    if (!each.empty()) throw CollectiveError(each);
  }
}

std::vector<std::string> allgather_results(Bootstrap& bootstrap,
                                           const std::function<std::string()>& step) {
  std::string result;
  const std::string message = run_and_format_error(bootstrap, [&] { result = step(); });
  // The last byte tells a result from an error.
  std::vector<std::string> blobs =
      bootstrap.allgather(message.empty() ? result + '+' : message + '-');
  for (std::string& blob : blobs) {
    const bool is_error = blob.back() == '-';
    blob.pop_back();
    if (is_error) throw CollectiveError(blob);
  }
  return blobs;
}

void check_signatures_match(Bootstrap& bootstrap, const std::string& signature) {
  const std::size_t hash = std::hash<std::string>()(signature);
  if (std::ranges::count(allgather_values(bootstrap, hash), hash) == bootstrap.rank_count) return;
  const std::vector<std::string> signatures = bootstrap.allgather(signature);
  std::map<std::string, Pid> counts;
  for (const std::string& each : signatures) ++counts[each];
  if (counts.size() == 1) return;
  const auto majority =
      std::ranges::max_element(signatures, {}, [&](const auto& each) { return counts[each]; });
  const auto outlier =
      std::ranges::find_if(signatures, [&](const auto& each) { return each != *majority; });
  throw CollectiveError(fmt::format(
      "process {} differs from the others: it has [{}], but process {} has [{}]",
      outlier - signatures.begin(), *outlier, majority - signatures.begin(), *majority));
}

}  // namespace lpf
