// PageRank as a BSP program.
//
// Each process owns a block of vertices and their in-edges. An iteration is one run of a plan:
// every process sends each peer the contributions that the peer needs, and meanwhile sums over the
// edges within its block. With V vertices, E edges, P processes and at most G ghosts to send or
// receive on a process, that costs (E + V)/P + 8(G + 2P)g + l.

#include "pagerank.hpp"

PageRank::PageRank(const lpf::Section& self, const Block& block)
    : layout_(block),
      send_buffer_(self.allocate<double>(layout_.send_size)),
      receive_buffer_(self.allocate<double>(layout_.receive_size)),
      plan_(capture_exchange(self)),
      iteration_(block, self.pid(), layout_, send_buffer_, receive_buffer_) {}

lpf::Plan PageRank::capture_exchange(const lpf::Section& self) const {
  // Each sender learns where its message belongs.
  std::vector<std::size_t> offsets, remote_offsets(self.nprocs());
  for (const Extent& message : layout_.incoming) offsets.push_back(message.offset);
  self.alltoall(offsets, remote_offsets);

  return self.capture([&] {
    for (lpf_pid_t pid = 0; pid < self.nprocs(); ++pid) {
      if (pid == self.pid()) continue;
      const auto [offset, size] = layout_.outgoing[pid];
      self.put(send_buffer_, offset, pid, receive_buffer_, remote_offsets[pid], size);
    }
  });
}

unsigned PageRank::run(Progress& progress) {
  return iteration_.run([&](auto overlap) {
    plan_.run(overlap);
    ++superstep_count_;
    progress.report([&] { return "iteration " + std::to_string(superstep_count_); });
  });
}
