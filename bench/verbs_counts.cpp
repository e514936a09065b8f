// Counts the verbs calls of the ibverbs engine: lpfrun -engine ibverbs -n 2 lpf-verbs-counts. It
// interposes some functions of libibverbs, and forwards the calls.

#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <lpf/core.h>

#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "driver/target.hpp"

#undef ibv_reg_mr

namespace {

struct Counts {
  double work_requests = 0;
  double doorbells = 0;
  double registrations = 0;
  double queue_pairs = 0;
  /// Bytes transferred without a bounce buffer.
  double direct_bytes = 0;
};

Counts counts;
std::span<std::uint64_t> user_memory;
decltype(ibv_context_ops::post_send) real_post_send = nullptr;
bool all_met = true;

bool is_called_by_engine(void* caller) {
  Dl_info info{};
  return dladdr(caller, &info) != 0 &&
         std::string_view(info.dli_fname).ends_with("engine-ibverbs.so");
}

/// The engine's libibverbs is loaded after this program has started.
template <auto& function>
auto* find_real_function(const char* name) {
  return reinterpret_cast<decltype(&function)>(dlvsym(RTLD_NEXT, name, "IBVERBS_1.1"));
}

int count_post_send(ibv_qp* queue_pair, ibv_send_wr* first, ibv_send_wr** bad_request) {
  const auto start = reinterpret_cast<std::uintptr_t>(user_memory.data());
  ++counts.doorbells;
  for (const ibv_send_wr* request = first; request != nullptr; request = request->next) {
    ++counts.work_requests;
    // Ring writes have immediate data.
    if (request->opcode != IBV_WR_RDMA_WRITE_WITH_IMM && request->num_sge > 0 &&
        request->sg_list->addr - start < user_memory.size_bytes()) {
      counts.direct_bytes += request->sg_list->length;
    }
  }
  return real_post_send(queue_pair, first, bad_request);
}

class Process {
 public:
  Process(lpf_t ctx, lpf_pid_t pid) : ctx_(ctx), pid_(pid), memory_(2 * buffer_words) {
    user_memory = memory_;
    lpf_resize_memory_register(ctx, 1);
    lpf_register_global(ctx, memory_.data(), user_memory.size_bytes(), &slot_);
  }

  /// The counts of one superstep with `count` messages of `word_count` each, averaged over
  /// `repeat_count` that follow a first one.
  Counts measure_superstep(bool is_get, std::size_t count, std::size_t word_count,
                           int repeat_count) {
    lpf_resize_message_queue(ctx_, 2 * count);
    sync();
    run_superstep(is_get, count, word_count);
    counts = {};
    for (int i = 0; i < repeat_count; ++i) run_superstep(is_get, count, word_count);
    return {counts.work_requests / repeat_count, counts.doorbells / repeat_count,
            counts.registrations, counts.queue_pairs, counts.direct_bytes / repeat_count};
  }

  void resize_up_and_down(int cycle_count) {
    for (int i = 0; i < cycle_count; ++i) {
      for (const std::size_t capacity : {4'000'000, 2}) {
        lpf_resize_message_queue(ctx_, capacity);
        if (i % 10 == 0) run_superstep(false, 1, 1);
      }
    }
  }

  void expect_result(std::string_view label, double value, bench::Target target) const {
    if (pid_ != 0) return;
    bench::print_result(label, value, target);
    all_met &= target.is_met_by(value);
  }

  static constexpr std::size_t buffer_words = 2 << 20;

 private:
  void sync() const {
    if (lpf_sync(ctx_, LPF_SYNC_DEFAULT) != LPF_SUCCESS)
      throw std::runtime_error("lpf_sync failed");
  }

  void run_superstep(bool is_get, std::size_t count, std::size_t word_count) {
    const lpf_pid_t peer = 1 - pid_;
    const std::size_t size = word_count * 8;
    stamp_ += 2 * buffer_words;
    std::iota(memory_.data(), &memory_[count * word_count], stamp_ + pid_ * buffer_words);
    for (std::size_t offset = 0; offset < count * size; offset += size) {
      if (is_get) {
        lpf_get(ctx_, peer, slot_, offset, slot_, buffer_words * 8 + offset, size, LPF_MSG_DEFAULT);
      } else {
        lpf_put(ctx_, slot_, offset, peer, slot_, buffer_words * 8 + offset, size, LPF_MSG_DEFAULT);
      }
    }
    sync();
    for (std::size_t i = 0; i < count * word_count; ++i) {
      if (memory_[buffer_words + i] != stamp_ + peer * buffer_words + i)
        throw std::runtime_error(fmt::format("process {} received wrong data in word {}", pid_, i));
    }
  }

  lpf_t ctx_;
  lpf_pid_t pid_;
  std::vector<std::uint64_t> memory_;
  lpf_memslot_t slot_ = LPF_INVALID_MEMSLOT;
  std::uint64_t stamp_ = 0;
};

void run_measurements(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t /*args*/) {
  using bench::at_least;
  using bench::at_most;
  if (nprocs != 2 || real_post_send == nullptr) {
    throw std::runtime_error("start this program with lpfrun -engine ibverbs -n 2");
  }
  Process self(ctx, pid);
  for (const std::size_t count : {0, 1}) {
    const Counts single = self.measure_superstep(false, count, 1, 100);
    self.expect_result(fmt::format("put:{}x8: work requests", count), single.work_requests,
                       at_most(1));
    self.expect_result(fmt::format("put:{}x8: registrations", count), single.registrations,
                       at_most(0));
  }
  const Counts batched = self.measure_superstep(false, 4096, 1, 20);
  self.expect_result("put:4096x8: work requests", batched.work_requests, at_most(8));
  self.expect_result("put:4096x8: doorbells", batched.doorbells, at_most(2));
  for (const bool is_get : {false, true}) {
    const Counts large = self.measure_superstep(is_get, 1, Process::buffer_words, 2);
    const char* name = is_get ? "get:1x16M" : "put:1x16M";
    self.expect_result(fmt::format("{}: MiB moved without a copy", name),
                       large.direct_bytes / (1 << 20), at_least(16));
    self.expect_result(fmt::format("{}: registrations after the first time", name),
                       large.registrations, at_most(0));
  }
  double queue_pair_count = 0;
  for (const std::size_t count : {100'000, 2'000'000}) {
    queue_pair_count += self.measure_superstep(false, count, 1, 1).queue_pairs;
  }
  self.resize_up_and_down(1000);
  self.expect_result("queues of 100,000 and 2,000,000, and 1,000 resizes: new queue pairs",
                     queue_pair_count + counts.queue_pairs, at_most(0));
}

}  // namespace

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  if (is_called_by_engine(__builtin_return_address(0))) {
    ++counts.queue_pairs;
    auto& post_send = pd->context->ops.post_send;
    if (post_send != count_post_send) real_post_send = std::exchange(post_send, count_post_send);
  }
  return find_real_function<ibv_create_qp>(__func__)(pd, qp_init_attr);
}

ibv_mr* ibv_reg_mr(ibv_pd* pd, void* addr, size_t length, int access) {
  if (is_called_by_engine(__builtin_return_address(0))) ++counts.registrations;
  return find_real_function<ibv_reg_mr>(__func__)(pd, addr, length, access);
}

int main() {
  return lpf_exec(LPF_ROOT, 2, run_measurements, LPF_NO_ARGS) == LPF_SUCCESS && all_met ? 0 : 1;
}
