#pragma once

#include <bit>

#include "graph.hpp"

/// Numbers vertices from 0, in the order in which they occur.
class VertexTable {
 public:
  /// Returns the index of `id`, which is added if it is new.
  std::uint32_t add_vertex(VertexId id) {
    if (2 * ids_.size() == entries_.size()) grow_table();
    Entry& entry = find_entry(id);
    if (entry.index == no_index) {
      entry = {id, static_cast<std::uint32_t>(ids_.size())};
      ids_.push_back(id);
    }
    return entry.index;
  }

  /// Hides the cache miss of a later add_vertex().
  void prefetch_vertex(VertexId id) const { __builtin_prefetch(&entries_[hash_id(id)]); }

  /// By index.
  [[nodiscard]] const std::vector<VertexId>& get_ids() const { return ids_; }

 private:
  static constexpr std::uint32_t no_index = UINT32_MAX;

  struct Entry {
    VertexId id = 0;
    std::uint32_t index = no_index;
  };

  [[nodiscard]] std::size_t hash_id(VertexId id) const {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    return id * golden_ratio >> std::countl_zero<std::uint64_t>(entries_.size() - 1);
  }

  Entry& find_entry(VertexId id) {
    std::size_t position = hash_id(id);
    while (entries_[position].index != no_index && entries_[position].id != id) {
      position = (position + 1) & (entries_.size() - 1);
    }
    return entries_[position];
  }

  void grow_table() {
    std::vector<Entry> old_entries(2 * entries_.size());
    old_entries.swap(entries_);
    for (const Entry& entry : old_entries) {
      if (entry.index != no_index) find_entry(entry.id) = entry;
    }
  }

  std::vector<VertexId> ids_;
  /// A hash table with linear probing; at most half full.
  std::vector<Entry> entries_ = std::vector<Entry>(16);
};
