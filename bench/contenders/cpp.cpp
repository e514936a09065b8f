// LPF through lpf.hpp.

#include <lpf/lpf.hpp>

#include "transfers.h"

constexpr size_t word = sizeof(uint64_t);

struct Runtime {
  lpf::Section section;
  lpf::Shared<uint64_t> slot;
};

static inline void put(Runtime* runtime, size_t local_offset, unsigned pid, size_t remote_offset,
                       size_t size) {
  runtime->section.put(runtime->slot, local_offset / word, pid, runtime->slot, remote_offset / word,
                       size / word);
}

static inline void get(Runtime* runtime, size_t local_offset, unsigned pid, size_t remote_offset,
                       size_t size) {
  runtime->section.get(pid, runtime->slot, remote_offset / word, runtime->slot, local_offset / word,
                       size / word);
}

static inline void end_superstep(Runtime* runtime) { runtime->section.sync(); }

static void run_process(lpf::Section& section, const Plan& plan) {
  pin_to_cpu(&plan, section.pid());
  const Process self{&plan, section.pid(),
                     static_cast<char*>(allocate_pages(get_memory_size(&plan)))};
  {
    Runtime runtime{section, section.share(reinterpret_cast<uint64_t*>(self.memory),
                                           get_memory_size(&plan) / word)};
    section.sync();
    time_cells(&runtime, &self);
  }
  free(self.memory);
}

int main(int argc, char** argv) try {
  lpf::run(run_process, read_plan(argc, argv));
} catch (const std::exception& error) {
  fail("%s", error.what());
}
