#include "random_program.hpp"

#include <algorithm>
#include <random>
#include <stdexcept>
#include <thread>

namespace lpf::test {

void inject_delay() {
  static const bool is_enabled = std::getenv("LPF_TEST_INJECT_DELAYS") != nullptr;
  if (!is_enabled) return;
  thread_local std::minstd_rand random(std::random_device{}());
  if (random() % 8 == 0) std::this_thread::sleep_for(std::chrono::microseconds(1 << random() % 16));
}

namespace {

/// Every process interprets the whole program, to know the writes to its memory, and makes only its
/// own calls. Its memory has two regions: messages read one and write the other, and the roles swap
/// in every superstep. Slots are overlapping windows on that memory.
class Interpreter {
 public:
  Interpreter(const TestProcess& self, std::size_t region_size, bool is_allocated)
      : self_(self),
        region_size_(region_size),
        contents_(make_random_bytes(0, region_size + content_shift_count)),
        ordinary_memory_(make_random_bytes(self.pid + 1, 2 * region_size)) {
    const auto [handle, bytes] =
        is_allocated ? self.allocate_global(2 * region_size)
                     : Allocation{self.register_global(ordinary_memory_), ordinary_memory_};
    memory_ = bytes;
    if (is_allocated) std::ranges::copy(ordinary_memory_, memory_.begin());
    slots_.push_back({.handle = handle});
    begin_superstep();
  }

  void execute(const Action& action) {
    random_.seed(action.seed + 1);
    random_.discard(3);
    switch (action.kind) {
      case Action::put:
      case Action::get:
        return post_messages(action);
      case Action::register_global:
        return add_slot(all_processes);
      case Action::register_local:
        return add_slot(draw_pid());
      case Action::deregister:
        return remove_slot();
      case Action::resize:
        return self_.resize(draw_below(20), draw_below(2) * draw_below(10'000));
      case Action::capture:
        if (lpf_plan_is_capturing(self_.ctx) == 0) self_.begin_capture();
        return;
      case Action::sync:
        end_superstep();
        return begin_superstep();
    }
  }

  void end_superstep() {
    inject_delay();
    lpf_plan_t plan = lpf_plan_is_capturing(self_.ctx) != 0 ? self_.end_capture() : nullptr;
    self_.sync();
    if (plan != nullptr) {
      self_.run_plan(plan);
      self_.destroy_plan(plan);
    }
    std::string error = find_order_violation(before_, writes_, get_region(get_write_offset()));
    if (error.empty())
      error = format_difference(get_region(get_read_offset()), get_source_bytes(self_.pid));
    if (error.empty()) return;
    ADD_FAILURE() << "process " << self_.pid << ", superstep " << step_ << ": " << error;
    throw std::runtime_error(error);
  }

 private:
  static constexpr lpf_pid_t all_processes = ~0U;
  static constexpr std::size_t content_shift_count = 65'521;

  struct Slot {
    lpf_memslot_t handle = LPF_INVALID_MEMSLOT;
    lpf_pid_t registering_pid = all_processes;
    std::size_t base_offset = 0;
    bool has_pending_message = false;

    /// The window starts at a different address on each process, and reaches the end of memory.
    [[nodiscard]] std::size_t get_start(lpf_pid_t pid) const { return base_offset / (1 + pid % 3); }
  };

  std::size_t draw_below(std::size_t bound) { return random_() % bound; }
  lpf_pid_t draw_pid() { return static_cast<lpf_pid_t>(draw_below(self_.nprocs)); }
  [[nodiscard]] std::size_t get_read_offset() const { return step_ % 2 * region_size_; }
  [[nodiscard]] std::size_t get_write_offset() const { return region_size_ - get_read_offset(); }
  [[nodiscard]] ByteView get_region(std::size_t start) const {
    return {&memory_[start], region_size_};
  }

  /// What the read region of `pid` holds in this superstep.
  [[nodiscard]] ByteView get_source_bytes(lpf_pid_t pid) const {
    return {&contents_[(std::size_t{pid} * 7919 + step_ * 613) % content_shift_count],
            region_size_};
  }

  void begin_superstep() {
    ++step_;
    std::memcpy(&memory_[get_read_offset()], get_source_bytes(self_.pid).data(), region_size_);
    const ByteView writable = get_region(get_write_offset());
    before_.assign(writable.data(), writable.data() + region_size_);
    writes_.clear();
    for (Slot& slot : slots_) slot.has_pending_message = false;
  }

  void add_slot(lpf_pid_t registering_pid) {
    Slot slot{.registering_pid = registering_pid,
              .base_offset = draw_below(draw_below(2) == 0 ? 64 : region_size_)};
    const std::size_t start = slot.get_start(self_.pid);
    if (registering_pid == all_processes)
      slot.handle = self_.register_global(&memory_[start], 2 * region_size_ - start);
    if (registering_pid == self_.pid)
      slot.handle = self_.register_local(&memory_[start], 2 * region_size_ - start);
    slots_.push_back(slot);
  }

  void remove_slot() {
    const auto slot = slots_.begin() + static_cast<std::ptrdiff_t>(draw_below(slots_.size()));
    if (slot == slots_.begin() || slot->has_pending_message) return;
    if (slot->registering_pid == all_processes || slot->registering_pid == self_.pid)
      self_.deregister(slot->handle);
    slots_.erase(slot);
  }

  /// `address` on process `pid`, relative to slot `slot_index` if that is visible and contains it.
  SlotOffset get_slot_offset(std::size_t address, lpf_pid_t pid, bool is_origin,
                             std::size_t slot_index) {
    Slot* slot = &slots_[slot_index % slots_.size()];
    const bool visible =
        slot->registering_pid == all_processes || (is_origin && slot->registering_pid == pid);
    if (!visible || slot->get_start(pid) > address) slot = slots_.data();
    slot->has_pending_message = true;
    return {slot->handle, address - slot->get_start(pid)};
  }

  void post_messages(const Action& action) {
    const lpf_pid_t first = draw_pid();
    const lpf_pid_t second = draw_pid();
    for (lpf_pid_t source = 0; source < self_.nprocs; ++source) {
      for (lpf_pid_t destination = 0; destination < self_.nprocs; ++destination) {
        const bool is_in_pattern[] = {source == first && destination == second,
                                      destination == (source + first) % self_.nprocs,
                                      destination == first, true};
        if (is_in_pattern[action.pattern]) post_pair_messages(source, destination, action);
      }
    }
  }

  void post_pair_messages(lpf_pid_t source, lpf_pid_t destination, const Action& action) {
    const Operation operation = action.kind == Action::put ? Operation::put : Operation::get;
    const std::size_t size = action.size;
    const std::size_t extent = size * action.count;
    const std::size_t source_base = draw_below(region_size_ - extent + 1);
    const std::size_t destination_base = draw_below(region_size_ - extent + 1);
    const std::size_t source_slot = random_();
    const std::size_t destination_slot = random_();
    for (std::size_t i = 0; i < action.count; ++i) {
      const std::size_t offsets[] = {i * size, extent - (i + 1) * size,
                                     draw_below(extent - size + 1), 0};
      const std::size_t read = source_base + i * size;
      const std::size_t written = destination_base + offsets[action.layout];
      // A contiguous run keeps to one slot, so that its messages can merge.
      const std::size_t alias = action.layout == Action::contiguous ? 0 : i;
      const SlotOffset from = get_slot_offset(get_read_offset() + read, source,
                                              operation == Operation::put, source_slot);
      const SlotOffset to = get_slot_offset(get_write_offset() + written, destination,
                                            operation == Operation::get, destination_slot + alias);
      if (self_.pid == (operation == Operation::put ? source : destination)) {
        self_.transfer(operation, operation == Operation::put ? destination : source, from, to,
                       size);
      }
      if (self_.pid == destination)
        writes_.push_back({written, get_source_bytes(source).subspan(read, size)});
    }
  }

  TestProcess self_;
  std::size_t region_size_;
  Bytes contents_;
  Bytes ordinary_memory_;
  std::span<std::uint8_t> memory_;
  std::vector<Slot> slots_;  ///< The first covers all memory, and stays.
  std::minstd_rand random_;
  std::size_t step_ = 0;
  Bytes before_;  ///< The write region at the start of this superstep.
  std::vector<Write> writes_;
};

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Action& action) {
  constexpr const char* kinds[] = {"put",        "get",    "register_global", "register_local",
                                   "deregister", "resize", "capture",         "sync"};
  constexpr const char* patterns[] = {"one_pair", "shift", "all_to_one", "all_to_all"};
  constexpr const char* layouts[] = {"contiguous", "backwards", "scattered", "same_offset"};
  stream << '\n' << kinds[action.kind] << " seed " << action.seed;
  if (action.count == 0) return stream;
  return stream << ": " << action.count << " x " << action.size << " bytes, "
                << patterns[action.pattern] << ", " << layouts[action.layout];
}

void run_against_model(const TestProcess& self, const std::vector<Action>& program) {
  // Slightly larger than the longest run of messages, so that runs often overlap.
  std::size_t max_extent = 0;
  for (const Action& action : program)
    max_extent = std::max(max_extent, action.size * action.count);
  // No process, every other one, or all of them run on allocated memory.
  const bool is_allocated = memory_backend == nullptr && program.size() % 3 > self.pid % 2;
  Interpreter interpreter(self, max_extent + max_extent / 4 + 100, is_allocated);
  for (const Action& action : program) interpreter.execute(action);
  interpreter.end_superstep();
}

}  // namespace lpf::test
