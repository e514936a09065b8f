#include "support/process_thread.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <system_error>
#include <utility>

#include "support/limits.hpp"
#include "support/types.hpp"

namespace lpf {
namespace {

/// The usual limit: lifting it must not shrink a stack. glibc would give 2 MiB.
constexpr std::size_t usual_stack_size = 8 * mebibyte;

/// Stacks count in full against limits on address space and on overcommit, so all together get this
/// fraction of the memory.
constexpr std::size_t memory_divisor = 4;

std::size_t get_soft_limit(int resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  return limit.rlim_cur;
}

std::size_t get_default_stack_size() {
  pthread_attr_t attributes;
  std::size_t size = 0;
  pthread_attr_init(&attributes);
  pthread_attr_getstacksize(&attributes, &size);
  pthread_attr_destroy(&attributes);
  return size;
}

}  // namespace

std::size_t choose_stack_size(unsigned thread_count) {
  // The program may have raised either the limit or the default since it started.
  const std::size_t requested = std::max(get_soft_limit(RLIMIT_STACK), get_default_stack_size());
  if (requested <= usual_stack_size || requested < get_memory_limit()) return requested;
  const std::size_t memory =
      std::min({get_memory_limit(), get_soft_limit(RLIMIT_AS), get_soft_limit(RLIMIT_DATA)});
  return std::max(memory / memory_divisor / thread_count, usual_stack_size);
}

ProcessThread::ProcessThread(std::size_t stack_size, std::function<void()> body)
    : body_(std::move(body)) {
  const auto run_body = [](void* thread) -> void* {
    static_cast<ProcessThread*>(thread)->body_();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_size);
  const int error = pthread_create(&handle_, &attributes, run_body, this);
  pthread_attr_destroy(&attributes);
  if (error == 0) return;
  throw std::system_error(
      error, std::generic_category(),
      fmt::format("pthread_create with a stack of {} KiB (check ulimit -u, -v and -s)",
                  stack_size / kibibyte));
}

}  // namespace lpf
