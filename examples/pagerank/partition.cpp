#include "partition.hpp"

#include <numeric>

namespace {

/// An average bucket is 0.4% of a process's work.
constexpr std::size_t buckets_per_process = 256;

/// The vertices are not counted yet, so their work is estimated from the edges.
constexpr std::uint64_t assumed_degree = 8;

}  // namespace

std::vector<std::uint64_t> Partition::measure_work(const GraphPart& part, unsigned process_count) {
  std::vector<std::uint64_t> work(buckets_per_process * process_count);
  std::uint64_t vertex_count = part.declared_vertex_count / process_count;
  for (const Batch& batch : part.batches) {
    vertex_count += batch.vertices.size() + batch.edges.size() / assumed_degree;
    for (const auto& [source, target] : batch.edges) {
      ++work[get_bucket(target, work.size())];
      if (part.is_undirected) ++work[get_bucket(source, work.size())];
    }
  }
  for (std::uint64_t& bucket_work : work) bucket_work += vertex_count / work.size();
  return work;
}

Partition::Partition(const std::vector<std::uint64_t>& work, unsigned process_count) {
  const std::uint64_t total_work = std::reduce(work.begin(), work.end());
  std::uint64_t preceding_work = 0;
  for (const std::uint64_t bucket_work : work) {
    const std::uint64_t midpoint = preceding_work + bucket_work / 2;
    owners_.push_back(static_cast<unsigned>(midpoint * process_count / (total_work + 1)));
    preceding_work += bucket_work;
  }
}
