// sample_sort [N]: sorts N random keys per process by regular sampling, with BSPlib's messages.
#include <bsp.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

namespace {

using Keys = std::vector<unsigned>;

void send_keys(int pid, Keys::const_iterator first, Keys::const_iterator last) {
  if (first == last) return;
  bsp_send(pid, nullptr, &*first, static_cast<int>((last - first) * sizeof *first));
}

/// Ends the superstep, and merges the sorted keys that have arrived.
Keys sync_and_merge() {
  bsp_sync();
  Keys merged;
  const void* tag = nullptr;
  const void* payload = nullptr;
  for (int size = 0; (size = bsp_hpmove(&tag, &payload)) >= 0;) {
    const auto* keys = static_cast<const unsigned*>(payload);
    const auto middle = merged.insert(merged.end(), keys, keys + size / sizeof *keys);
    std::inplace_merge(merged.begin(), middle, merged.end());
  }
  return merged;
}

Keys sort_keys(Keys keys) {
  const int p = bsp_nprocs();
  std::sort(keys.begin(), keys.end());
  Keys samples(p);
  for (int t = 0; t < p; ++t) samples[t] = keys[t * keys.size() / p];
  for (int t = 0; t < p; ++t) send_keys(t, samples.begin(), samples.end());
  samples = sync_and_merge();

  auto first = keys.cbegin();
  for (int t = 0; t < p; ++t) {
    const auto last =
        t + 1 == p ? keys.cend()
                   : std::lower_bound(first, keys.cend(), samples[std::size_t{1} * p * (t + 1)]);
    send_keys(t, first, last);
    first = last;
  }
  return sync_and_merge();
}

}  // namespace

// Without bsp_init, every process runs main.
int main(int argc, char** argv) {
  bsp_begin(bsp_nprocs());
  char* end = nullptr;
  const long count = std::strtol(argc > 1 ? argv[1] : "1000000", &end, 10);
  if (*end != '\0' || count < 1 || count > 100'000'000) {
    bsp_abort("usage: sample_sort [N], with N from 1 to 100000000\n");
  }
  Keys keys(count);
  std::generate(keys.begin(), keys.end(), std::mt19937(bsp_pid()));

  const double start = bsp_time();
  keys = sort_keys(std::move(keys));
  const double seconds = bsp_time() - start;
  for (int pid = 0; pid < bsp_nprocs(); ++pid) {
    if (pid == bsp_pid() && !keys.empty()) {
      std::printf("%zu keys from %u to %u on process %d, after %.3f s\n", keys.size(), keys.front(),
                  keys.back(), pid, seconds);
      std::fflush(stdout);
    }
    bsp_sync();
  }
  bsp_end();
}
