#include "cost/cost_functions.hpp"

#include <algorithm>
#include <mutex>
#include <new>
#include <utility>

namespace lpf {
namespace {

struct Entry {
  CostModel model;
  std::size_t reference_count = 0;
};

std::mutex entries_mutex;
std::array<Entry, CostFunctions::max_model_count> entries;

template <std::size_t index>
double get_g(lpf_pid_t /*p*/, std::size_t size, lpf_sync_attr_t /*attr*/) {
  return entries[index].model.get_g(size);
}

template <std::size_t index>
double get_l(lpf_pid_t p, std::size_t size, lpf_sync_attr_t /*attr*/) {
  return entries[index].model.get_l(p, size);
}

template <std::size_t... index>
constexpr auto make_trampolines(std::index_sequence<index...> /*indices*/) {
  return std::array{std::pair{&get_g<index>, &get_l<index>}...};
}

constexpr auto trampolines =
    make_trampolines(std::make_index_sequence<CostFunctions::max_model_count>());

}  // namespace

CostFunctions::CostFunctions(const CostModel& model) {
  const std::lock_guard lock(entries_mutex);
  auto* entry = std::ranges::find(entries, model, &Entry::model);
  if (entry == entries.end()) {
    entry = std::ranges::find(entries, 0, &Entry::reference_count);
    if (entry == entries.end()) throw std::bad_alloc();
    entry->model = model;
  }
  ++entry->reference_count;
  index_ = entry - entries.begin();
}

CostFunctions::~CostFunctions() {
  const std::lock_guard lock(entries_mutex);
  --entries[index_].reference_count;
}

const CostModel& CostFunctions::get_model() const { return entries[index_].model; }

lpf_machine_t CostFunctions::get_parameters(Pid p, Pid free_p) const {
  return {p, free_p, trampolines[index_].first, trampolines[index_].second};
}

}  // namespace lpf
