// Which process owns a vertex and its in-edges.
#pragma once

#include "graph.hpp"

/// Vertex ids are hashed to buckets, and each process owns a range of buckets with about equal
/// work.
class Partition {
 public:
  /// The work that `part` adds to each bucket.
  [[nodiscard]] static std::vector<std::uint64_t> measure_work(const GraphPart& part,
                                                               unsigned process_count);

  /// `work` is the sum of measure_work() over all parts.
  Partition(const std::vector<std::uint64_t>& work, unsigned process_count);

  [[nodiscard]] unsigned get_owner(VertexId id) const {
    return owners_[get_bucket(id, owners_.size())];
  }

 private:
  /// Independent of VertexTable's hash, or a process would use only a part of its table.
  static std::size_t get_bucket(VertexId id, std::size_t bucket_count) {
    constexpr std::uint64_t multiplier = 0xd6e8feb86659fd93;
    const std::uint64_t product = id * multiplier;
    return ((product ^ product >> 32) * multiplier >> 32) * bucket_count >> 32;
  }

  std::vector<unsigned> owners_;  // By bucket.
};
