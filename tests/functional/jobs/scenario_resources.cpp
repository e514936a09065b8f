// Scenarios about memory, threads, descriptors and processor time.
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <ctime>
#include <filesystem>
#include <mutex>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

#include "scenario.hpp"
#include "support/files.hpp"

namespace lpf::test {
namespace {

/// Allocates all address space and heap up to RLIMIT_AS, except `spare_size` bytes.
class MemoryExhauster {
 public:
  explicit MemoryExhauster(std::size_t spare_size) {
    // Otherwise one thread would allocate another's spare bytes.
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    void* spare_mapping = mmap(nullptr, spare_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (std::size_t size = std::size_t{1} << 32; size >= 4096; size /= 2) {
      while (count_ < std::size(mappings_)) {
        void* start = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (start == MAP_FAILED) break;
        mappings_[count_++] = {start, size};
      }
    }
    REQUIRE(count_ < std::size(mappings_));
    // Small blocks are kept in a list per size, so each size is drained.
    for (std::size_t size = 1 << 20; size >= sizeof blocks_; size -= size > 1024 ? size / 2 : 8) {
      while (void* block = std::malloc(size)) {
        *static_cast<void**>(block) = blocks_;
        blocks_ = block;
      }
    }
    if (spare_mapping != MAP_FAILED) munmap(spare_mapping, spare_size);
  }

  ~MemoryExhauster() {
    while (blocks_ != nullptr) std::free(std::exchange(blocks_, *static_cast<void**>(blocks_)));
    for (std::size_t i = 0; i < count_; ++i) munmap(mappings_[i].first, mappings_[i].second);
  }

  MemoryExhauster(const MemoryExhauster&) = delete;
  MemoryExhauster& operator=(const MemoryExhauster&) = delete;

 private:
  std::pair<void*, std::size_t> mappings_[100];
  std::size_t count_ = 0;
  void* blocks_ = nullptr;
};

struct Usage {
  long heap_kib;
  long resident_kib;
  long address_space_kib;  ///< Without what malloc keeps for later.
  long thread_count;
  long descriptor_count;
};

Usage measure_usage() {
  const std::string status = read_file("/proc/self/status");
  const auto read_field = [&](std::string_view name) {
    return std::stol(status.substr(status.find(name) + name.size()));
  };
  const struct mallinfo2 heap = mallinfo2();
  return {static_cast<long>((heap.uordblks + heap.hblkhd) / 1024), read_field("VmRSS:"),
          read_field("VmSize:") - static_cast<long>(heap.fordblks / 1024), read_field("Threads:"),
          std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {})};
}

Usage last_usage[16];

/// Records each process's usage. With `print`, prints the growth since the previous call.
template <bool print>
void record_usage(const TestProcess& self) {
  Usage& previous = last_usage[self.pid];
  // One at a time, since threads would see each other's open files.
  for (lpf_pid_t measuring_pid = 0; measuring_pid < self.nprocs; ++measuring_pid) {
    self.sync();
    if (measuring_pid != self.pid) continue;
    const Usage current = measure_usage();
    if (print) {
      print_line("%ld %ld %ld %ld %ld", current.heap_kib - previous.heap_kib,
                 current.resident_kib - previous.resident_kib,
                 current.address_space_kib - previous.address_space_kib,
                 current.thread_count - previous.thread_count,
                 current.descriptor_count - previous.descriptor_count);
    }
    previous = current;
  }
  self.sync();
}

void register_and_send(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t /*args*/) {
  const TestProcess self{ctx, pid, nprocs};
  constexpr std::size_t size = 70'000;
  std::vector<char> memory(2 * size);
  SUCCEED(lpf_resize_memory_register(ctx, 10));
  SUCCEED(lpf_resize_message_queue(ctx, 100));
  const lpf_memslot_t slot = self.register_global(memory.data(), memory.size());
  self.transfer_to_next(true, slot, 0, size, 8);
  self.transfer_to_next(false, slot, 8, size + 8, size - 8);
  self.sync();
  SUCCEED(lpf_deregister(ctx, slot));
}

void rehook_and_register(const TestProcess& self) {
  record_usage<true>(self);
  // The first few reserve this context's queue.
  for (int i = 0; i < 3; ++i) register_and_send(self.ctx, self.pid, self.nprocs, LPF_NO_ARGS);
  record_usage<false>(self);
  for (std::size_t i = 0; i < get_integer_argument(1); ++i) {
    SUCCEED(lpf_rehook(self.ctx, register_and_send, LPF_NO_ARGS));
    register_and_send(self.ctx, self.pid, self.nprocs, LPF_NO_ARGS);
    for (int n = 0; n < 50; ++n)
      SUCCEED(lpf_deregister(self.ctx, self.register_global(nullptr, 0)));
  }
  record_usage<true>(self);
}

}  // namespace

/// exhaust_memory SPARE: under a limit on address space, reserves capacity, allocates all memory
/// but SPARE bytes, and then uses the full capacity with messages of several sizes.
void exhaust_memory(const TestProcess& self) {
  constexpr std::size_t slot_count = 5000;
  constexpr std::size_t max_message_count = 20'000;
  constexpr std::size_t word_count = 2 << 20;
  std::vector<std::uint64_t> memory(2 * word_count);
  const auto get_first_word = [](lpf_pid_t pid) { return (pid + std::uint64_t{1}) << 32; };
  std::iota(memory.begin(), memory.begin() + word_count, get_first_word(self.pid));

  SUCCEED(lpf_resize_memory_register(self.ctx, slot_count));
  SUCCEED(lpf_resize_message_queue(self.ctx, 2 * max_message_count));
  REQUIRE(lpf_resize_memory_register(self.ctx, 1UL << 32) == LPF_ERR_OUT_OF_MEMORY);
  REQUIRE(lpf_resize_message_queue(self.ctx, 1UL << 32) == LPF_ERR_OUT_OF_MEMORY);
  self.sync();
  self.sync();
  {
    const MemoryExhauster exhauster(get_integer_argument(1));
    self.sync();
    lpf_memslot_t slot = LPF_INVALID_MEMSLOT;
    for (std::size_t i = 0; i < slot_count; ++i)
      slot = self.register_global(memory.data(), 2 * word_count * 8);
    for (const bool is_put : {true, false}) {
      for (const std::size_t length : {1, 4, 5, 32, 100, 1000, 20'000, 300'000}) {
        const std::size_t count = std::min(max_message_count, word_count / length);
        std::fill_n(&memory[word_count], count * length, 0);
        // In descending order, so that no messages are merged.
        for (std::size_t i = count; i-- > 0;) {
          self.transfer_to_next(is_put, slot, i * length * 8, (word_count + i * length) * 8,
                                length * 8);
        }
        self.sync();
        for (std::size_t i = 0; i < count * length; ++i) {
          REQUIRE(memory[word_count + i] == get_first_word(self.get_previous_pid()) + i);
        }
      }
    }
    REQUIRE(lpf_resize_message_queue(self.ctx, 1000 * max_message_count) == LPF_ERR_OUT_OF_MEMORY);
    SUCCEED(lpf_resize_message_queue(self.ctx, 10));
    SUCCEED(lpf_resize_memory_register(self.ctx, slot_count));
    self.sync();
  }
  self.sync();
  if (self.pid == 0) print_line("the reserved capacity was usable");
}

/// resize COUNT: resizes the queue COUNT times. Process 0 prints the growth of its resident KiB.
void resize_randomly(const TestProcess& self) {
  std::minstd_rand random(self.pid + 1);
  std::uint64_t values[2]{};
  const lpf_memslot_t slot = self.register_global(values, sizeof values);
  const long resident_kib = measure_usage().resident_kib;
  for (std::size_t i = 0; i < get_integer_argument(1); ++i) {
    SUCCEED(lpf_resize_message_queue(self.ctx, 2 + random() % (2 << random() % 14)));
    self.transfer_to_next(true, slot, 0, sizeof values[0], sizeof values[0]);
    self.sync();
  }
  if (self.pid == 0) print_line("%ld", measure_usage().resident_kib - resident_kib);
}

/// stack: every process uses 20 MiB of stack.
void use_stack(const TestProcess& self) {
  volatile char buffer[20 << 20];
  for (std::size_t index = sizeof buffer; index > 0; index -= 4096) buffer[index - 1] = 1;
  self.sync();
}

/// huge: one message of more than 4 GiB goes from process 0 to process 1, as a put and as a get.
void transfer_over_4_gib(const TestProcess& self) {
  constexpr std::size_t size = (std::size_t{4} << 30) + 1;
  // The source is zero except for sparse markers, so few of its pages are resident.
  constexpr std::size_t spacing = 1'000'003;
  const auto get_marker = [](std::size_t offset) { return static_cast<char>(1 + offset % 113); };
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(pages != MAP_FAILED);
  madvise(pages, size, self.pid == 0 ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
  char* memory = static_cast<char*>(pages);
  constexpr std::size_t first_marker_offset = (size - 1) % spacing;
  for (std::size_t offset = first_marker_offset; self.pid == 0 && offset < size;
       offset += spacing) {
    memory[offset] = get_marker(offset);
  }
  const lpf_memslot_t slot = self.register_global(memory, size);
  for (const bool is_put : {true, false}) {
    if (self.pid == 1) std::memset(memory, -1, size);
    if (self.pid == (is_put ? 0 : 1)) self.transfer_to_next(is_put, slot, 0, 0, size);
    self.sync();
    if (self.pid != 1) continue;
    for (std::size_t offset = first_marker_offset; offset < size; offset += spacing) {
      REQUIRE(std::exchange(memory[offset], 0) == get_marker(offset));
    }
    REQUIRE(memory[0] == 0 && std::memcmp(memory, memory + 1, size - 1) == 0);
  }
  self.sync();
  if (self.pid == 0) print_line("%zu bytes arrived twice", size);
  munmap(pages, size);
}

/// wait: the others wait a second for process 0, and print the CPU seconds that they used.
void measure_wait_cpu_time(const TestProcess& self) {
  const auto get_cpu_seconds = [] {
    timespec used{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
  };
  self.sync();
  const double before = get_cpu_seconds();
  if (self.pid == 0) sleep(1);
  self.sync();
  if (self.pid != 0) print_line("%f", get_cpu_seconds() - before);
}

/// cycle COUNT: COUNT execs, rehooks and registrations. Each process prints how its heap,
/// resident memory and address space in KiB, its threads and its descriptors grew over the execs,
/// and again over the rest.
lpf_err_t measure_leaks() {
  const auto exec_repeatedly = [](std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      const auto processes = static_cast<lpf_pid_t>(1 + i % 4);
      SUCCEED(lpf_exec(LPF_ROOT, processes, register_and_send, LPF_NO_ARGS));
    }
  };
  exec_repeatedly(200);
  SUCCEED(exec_section<record_usage<false>>());
  exec_repeatedly(get_integer_argument(1));
  return exec_section<rehook_and_register>();
}

}  // namespace lpf::test
