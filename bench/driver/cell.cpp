#include "cell.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "support/text.hpp"

namespace bench {
namespace {

constexpr size_t kib = 1 << 10;
constexpr size_t mib = 1 << 20;

/// Contenders store offsets into four buffers of this size in 32 bits.
constexpr size_t max_cell_bytes = 512 * mib;

constexpr std::array standard_cells{Cell{0, 0, 0},       Cell{0, 1, 8},        Cell{1, 1, 8},
                                    Cell{0, 64, 8},      Cell{0, 4096, 8},     Cell{1, 4096, 8},
                                    Cell{0, 512, 200},   Cell{0, 1, 64 * kib}, Cell{1, 1, mib},
                                    Cell{0, 1, 16 * mib}};
constexpr auto first_large_cell = standard_cells.begin() + 7;

constexpr std::array<std::string_view, 10> kind_names{
    "put",       "get",       "put-all",  "put-grid",   "put-root",
    "broadcast", "allgather", "alltoall", "allcombine", "allreduce"};

std::vector<Cell> list_collective_cells(size_t min_size) {
  std::vector<Cell> cells;
  for (int kind = broadcast_cell; kind <= allcombine_cell; ++kind) {
    for (const size_t size : {size_t{8}, size_t{256}, 4 * kib, 64 * kib, mib, 16 * mib}) {
      if (size >= min_size) cells.push_back({kind, 1, size});
    }
  }
  return cells;
}

std::vector<Cell> list_pattern_cells() {
  std::vector<Cell> cells;
  for (const int kind : {put_all_cell, put_grid_cell, put_root_cell}) {
    cells.insert(cells.end(), {{kind, 1, 8}, {kind, 64, 8}, {kind, 1, 4 * kib}});
  }
  return cells;
}

Cell parse_cell(std::string_view name) {
  const auto make_error = [name](std::string_view cause) {
    return std::runtime_error(fmt::format("invalid cell '{}': {}", name, cause));
  };
  const size_t colon = name.find(':');
  const auto kind =
      static_cast<int>(std::ranges::find(kind_names, name.substr(0, colon)) - kind_names.begin());
  // A collective has a size only.
  const size_t separator = is_collective(kind) ? colon : name.find('x', colon);
  if (kind == std::ssize(kind_names) || separator == std::string_view::npos)
    throw make_error("--help lists the kinds");
  const size_t unit = name.ends_with('K') ? kib : name.ends_with('M') ? mib : 1;
  if (unit > 1) name.remove_suffix(1);
  const size_t count =
      is_collective(kind)
          ? 1
          : lpf::parse_number<size_t>(name.substr(colon + 1, separator - colon - 1)).value_or(0);
  const size_t unit_count = lpf::parse_number<size_t>(name.substr(separator + 1)).value_or(0);
  if (count == 0 || unit_count == 0) throw make_error("N and S must be positive numbers");
  if (unit_count > max_cell_bytes / unit / count) {
    throw make_error(fmt::format("a cell moves at most {} MiB", max_cell_bytes / mib));
  }
  if (unit_count * unit % 8 != 0) throw make_error("S must be a multiple of 8");
  if (kind == allreduce_cell && unit_count * unit != 8) throw make_error("allreduce has 8 bytes");
  return {kind, count, unit_count * unit};
}

}  // namespace

std::vector<Cell> expand_cells(const std::string& name) {
  if (name == "all") return {standard_cells.begin(), standard_cells.end()};
  if (name == "nonempty") return {standard_cells.begin() + 1, standard_cells.end()};
  if (name == "small") return {standard_cells.begin(), first_large_cell};
  if (name == "large") return {first_large_cell, standard_cells.end()};
  if (name == "patterns") return list_pattern_cells();
  if (name == "collective") return list_collective_cells(0);
  if (name == "large-collective") return list_collective_cells(64 * kib);
  if (name == "empty") return {standard_cells.front()};
  return {parse_cell(name)};
}

void check_buffer_size(const Cell& cell, unsigned process_count, bool has_gaps) {
  const size_t buffer_size = get_cell_buffer_size(&cell, process_count, has_gaps);
  if (is_collective(cell.kind) || buffer_size <= max_cell_bytes) return;
  throw std::runtime_error(
      fmt::format("invalid cell '{}': with --processes {}{}, its destinations span {} bytes; the "
                  "maximum is {} MiB",
                  format_cell(cell), process_count, has_gaps ? " and --gaps" : "", buffer_size,
                  max_cell_bytes / mib));
}

std::string format_cell(const Cell& cell) {
  if (cell.count == 0) return "empty";
  const std::string size = cell.size % mib == 0   ? fmt::format("{}M", cell.size / mib)
                           : cell.size % kib == 0 ? fmt::format("{}K", cell.size / kib)
                                                  : fmt::format("{}", cell.size);
  if (is_collective(cell.kind)) return fmt::format("{}:{}", kind_names.at(cell.kind), size);
  return fmt::format("{}:{}x{}", kind_names.at(cell.kind), cell.count, size);
}

}  // namespace bench
