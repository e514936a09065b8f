// The calls that are not messages: registration, sections, set-up and collectives.

#include <fmt/format.h>
#include <lpf/bsmp.h>
#include <lpf/bsplib.h>

#include <algorithm>

#include "patterns.hpp"

namespace bench {
namespace {

constexpr std::size_t max_byte_count = 3'000'000;

class Table {
 public:
  explicit Table(lpf::Section& self) : self_(self) {}

  /// Times `step(n)` and `step(10 n)`.
  void add_row(std::string_view name, std::size_t n, const std::function<void(std::size_t)>& step) {
    const double seconds = time_step(self_, [&] { step(n); });
    const double growth = time_step(self_, [&] { step(10 * n); }) / seconds;
    text += fmt::format("{:<48}{:>8}{:>10.2f}{:>7.1f}x\n", name, n, 1e6 * seconds, growth);
    max_ratio = std::max(max_ratio, growth);
  }

  std::string text = fmt::format("{:<48}{:>8}{:>10}{:>8}\n", "call", "n", "us", "growth");
  double max_ratio = 0;

 private:
  lpf::Section& self_;
};

void do_nothing(lpf_t /*ctx*/, lpf_pid_t /*pid*/, lpf_pid_t /*nprocs*/, lpf_args_t /*args*/) {}

void combine_sum(std::size_t count, const void* source, void* into) {
  auto* sums = static_cast<unsigned*>(into);
  std::transform(sums, sums + count, static_cast<const unsigned*>(source), sums, std::plus());
}

template <typename Call>
auto repeat_n_times(Call call) {
  return [=](std::size_t n) {
    while (n-- > 0) call();
  };
}

void time_core(lpf::Section& self, Table& table, std::vector<char>& memory) {
  lpf_t ctx = self.context();
  const lpf_pid_t next = (self.pid() + 1) % self.nprocs();
  const auto put_to_new_slots = [&](std::size_t count, std::size_t size) {
    std::vector<lpf::Shared<char>> slots;
    for (std::size_t i = 0; i < count; ++i)
      slots.push_back(self.share(&memory[2 * i * size], 2 * size));
    for (const auto& slot : slots) self.put(slot, 0, next, slot, size, size);
    self.sync();
  };
  table.add_row("register n slots, put 8 B in each, deregister", 1000,
                [&](std::size_t n) { put_to_new_slots(n, 8); });
  table.add_row("the same with 70 kB", 4, [&](std::size_t n) { put_to_new_slots(n, 70'000); });
  table.add_row("register and deregister n times", 1000,
                repeat_n_times([&] { static_cast<void>(self.local(memory)); }));
  table.add_row("resize the queue to n and n/2, with syncs", 10'000, [&](std::size_t n) {
    for (const std::size_t capacity : {n, n / 2}) {
      check_result(lpf_resize_message_queue(ctx, capacity));
      check_result(lpf_resize_memory_register(ctx, capacity));
      self.sync();
    }
  });
  table.add_row("probe n times", 100, repeat_n_times([&] {
                  lpf_machine_t machine;
                  check_result(lpf_probe(ctx, &machine));
                }));
  table.add_row("rehook n times", 1,
                repeat_n_times([&] { check_result(lpf_rehook(ctx, do_nothing, LPF_NO_ARGS)); }));
  table.add_row("nested exec n times", 1, repeat_n_times([&] {
                  check_result(lpf_exec(ctx, LPF_MAX_P, do_nothing, LPF_NO_ARGS));
                }));
  table.add_row("nested lpf::run n times", 1,
                repeat_n_times([&] { self.run({1}, [](lpf::Section& /*inner*/) {}); }));
}

void time_collectives(lpf::Section& self, Table& table, std::vector<char>& memory) {
  const lpf_pid_t p = self.nprocs();
  const auto source = self.share(memory.data(), p * max_byte_count);
  const auto destination = self.share(&memory[p * max_byte_count], p * max_byte_count);
  lpf_coll_t group;
  const auto init = [&](std::size_t size) {
    check_result(
        lpf_collectives_init(self.context(), self.pid(), p, 1, sizeof(unsigned), size, &group));
  };
  table.add_row("collectives: init for n bytes, destroy", 10'000, [&](std::size_t n) {
    init(n);
    check_result(lpf_collectives_destroy(group));
  });
  init(max_byte_count);
  const auto add_collective = [&](std::string_view name, std::initializer_list<std::size_t> sizes,
                                  auto call) {
    for (const std::size_t size : sizes) {
      table.add_row(fmt::format("{} n bytes, sync", name), size, [&](std::size_t n) {
        check_result(call(n));
        self.sync();
      });
    }
  };
  using Size = std::size_t;
  const std::initializer_list<Size> sizes{300, 3000, 30'000, max_byte_count / 10};
  const lpf_memslot_t src_slot = source.handle();
  const lpf_memslot_t dst_slot = destination.handle();
  add_collective("broadcast", sizes,
                 [&](Size n) { return lpf_broadcast(group, src_slot, dst_slot, n, 0); });
  add_collective("gather", sizes,
                 [&](Size n) { return lpf_gather(group, src_slot, dst_slot, n, 0); });
  add_collective("scatter", sizes,
                 [&](Size n) { return lpf_scatter(group, src_slot, dst_slot, n, 0); });
  add_collective("allgather", sizes,
                 [&](Size n) { return lpf_allgather(group, src_slot, dst_slot, n, false); });
  add_collective("allgatherv", sizes, [&](Size n) {
    return lpf_allgatherv(group, src_slot, dst_slot, std::vector(p, n).data(), false);
  });
  add_collective("alltoall", sizes,
                 [&](Size n) { return lpf_alltoall(group, src_slot, dst_slot, n); });
  add_collective("combine", sizes, [&](Size n) {
    return lpf_combine(group, memory.data(), src_slot, n / 4, 4, combine_sum, 0);
  });
  add_collective("allcombine", sizes, [&](Size n) {
    return lpf_allcombine(group, memory.data(), src_slot, n / 4, 4, combine_sum);
  });
  table.add_row("reduce and allreduce n times", 1, repeat_n_times([&] {
                  const lpf_reducer_t reduce_sum = [](Size count, const void* array, void* value) {
                    for (Size i = 0; i < count; ++i)
                      combine_sum(1, static_cast<const unsigned*>(array) + i, value);
                  };
                  check_result(lpf_reduce(group, memory.data(), src_slot, 4, reduce_sum, 0));
                  check_result(lpf_allreduce(group, memory.data(), src_slot, 4, reduce_sum));
                }));
  check_result(lpf_collectives_destroy(group));
}

void time_libraries(lpf::Section& self, Table& table, std::vector<char>& memory) {
  table.add_row("BSMP: create for n messages, destroy", 1000, [&](std::size_t n) {
    lpf_bsmp_t bsmp = nullptr;
    check_result(lpf_bsmp_create(self.context(), self.pid(), self.nprocs(), 64 * n, 8, n, &bsmp));
    check_result(lpf_bsmp_destroy(&bsmp));
  });
  bsplib_t bsp = nullptr;
  const auto create = [&] {
    check_result(bsplib_create(self.context(), self.pid(), self.nprocs(), 1, SIZE_MAX, &bsp));
  };
  table.add_row("BSPlib: create and destroy n times", 1, repeat_n_times([&] {
                  create();
                  check_result(bsplib_destroy(bsp));
                }));
  create();
  for (const std::size_t stride : {8, 0}) {
    table.add_row(stride > 0 ? "BSPlib: push n areas, sync, pop, sync" : "the same at one address",
                  1000, [&](std::size_t n) {
                    for (std::size_t i = 0; i < n; ++i)
                      check_result(bsplib_push_reg(bsp, &memory[i * stride], 8));
                    check_result(bsplib_sync(bsp));
                    for (std::size_t i = 0; i < n; ++i)
                      check_result(bsplib_pop_reg(bsp, &memory[i * stride]));
                    check_result(bsplib_sync(bsp));
                  });
  }
  table.add_row("BSPlib: send n, then qsize, get_tag, move each", 1000, [&](std::size_t n) {
    for (std::size_t i = 0; i < n; ++i)
      check_result(bsplib_send(bsp, i % self.nprocs(), nullptr, memory.data(), 20));
    check_result(bsplib_sync(bsp));
    for (std::size_t remaining = 0, size = 0;
         check_result(bsplib_qsize(bsp, &remaining, &size)), remaining > 0;) {
      check_result(bsplib_get_tag(bsp, &size, memory.data()));
      check_result(bsplib_move(bsp, memory.data(), size));
    }
  });
  check_result(bsplib_destroy(bsp));
}

}  // namespace

double time_calls(lpf::Section& self) {
  Table table(self);
  std::vector<char> memory(2 * max_byte_count * self.nprocs(), 1);
  time_core(self, table, memory);
  time_collectives(self, table, memory);
  time_libraries(self, table, memory);
  if (self.pid() == 0) fmt::print("{}\n", table.text);
  return table.max_ratio;
}

}  // namespace bench
