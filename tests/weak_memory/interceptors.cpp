// Forwards the transports' accesses to shared memory to the model. The compiler calls __tsan_* for
// their loads and stores, and the linker redirects their calls of the C library to __wrap_*. An
// atomic operation that is missing here fails the link.

#include <linux/futex.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>

#include <cstdarg>
#include <utility>

#include "model.hpp"

namespace model = lpf::model;
using std::size_t;
using std::uint32_t;
using std::uint64_t;

namespace {

template <typename Value>
Value load(const Value* atomic, int order) {
  return model::is_shared(atomic) ? model::load(atomic, sizeof(Value), order) : *atomic;
}

template <typename Value>
void store(Value* atomic, Value value, int order) {
  if (model::is_shared(atomic)) {
    model::store(atomic, sizeof value, value, order);
  } else {
    *atomic = value;
  }
}

}  // namespace

extern "C" {

void __tsan_init() {}
void __tsan_func_entry(void* /*caller*/) {}
void __tsan_func_exit() {}
void __tsan_vptr_read(void* /*address*/) {}
void __tsan_vptr_update(void* /*address*/, void* /*value*/) {}

#define LPF_PLAIN_ACCESSES(size)                                                  \
  void __tsan_read##size(void* address) { model::read(address, size); }           \
  void __tsan_write##size(void* address) { model::write(address, size); }         \
  void __tsan_unaligned_read##size(void* address) { model::read(address, size); } \
  void __tsan_unaligned_write##size(void* address) { model::write(address, size); }
LPF_PLAIN_ACCESSES(1)
LPF_PLAIN_ACCESSES(2)
LPF_PLAIN_ACCESSES(4)
LPF_PLAIN_ACCESSES(8)
LPF_PLAIN_ACCESSES(16)
void __tsan_read_range(void* address, size_t size) { model::read(address, size); }
void __tsan_write_range(void* address, size_t size) { model::write(address, size); }

std::uint8_t __tsan_atomic8_load(const std::uint8_t* address, int order) {
  return load(address, order);
}
uint32_t __tsan_atomic32_load(const uint32_t* address, int order) { return load(address, order); }
uint64_t __tsan_atomic64_load(const uint64_t* address, int order) { return load(address, order); }
void __tsan_atomic32_store(uint32_t* address, uint32_t value, int order) {
  store(address, value, order);
}
void __tsan_atomic64_store(uint64_t* address, uint64_t value, int order) {
  store(address, value, order);
}

void __tsan_atomic_signal_fence(int /*order*/) { model::call_signal_fence(); }

// For the count of spare CPUs.
uint32_t __tsan_atomic32_fetch_add(uint32_t* address, uint32_t value, int /*order*/) {
  model::require(!model::is_shared(address), "fetch_add is not modelled on shared memory");
  return std::exchange(*address, *address + value);
}
uint32_t __tsan_atomic32_fetch_sub(uint32_t* address, uint32_t value, int order) {
  return __tsan_atomic32_fetch_add(address, -value, order);
}

void* __real_memmove(void* destination, const void* source, size_t size);
void* __wrap_memmove(void* destination, const void* source, size_t size) {
  model::read(source, size);
  model::write(destination, size);
  return __real_memmove(destination, source, size);
}
void* __real_memset(void* destination, int value, size_t size);
void* __wrap_memset(void* destination, int value, size_t size) {
  model::write(destination, size);
  return __real_memset(destination, value, size);
}
[[gnu::alias("__wrap_memmove")]] void* __wrap_memcpy(void*, const void*, size_t);
// Newer compilers call these instead.
[[gnu::alias("__wrap_memmove")]] void* __tsan_memcpy(void*, const void*, size_t);
[[gnu::alias("__wrap_memmove")]] void* __tsan_memmove(void*, const void*, size_t);
[[gnu::alias("__wrap_memset")]] void* __tsan_memset(void*, int, size_t);

void* __wrap_mmap(void* /*address*/, size_t size, int /*protection*/, int /*flags*/,
                  int /*descriptor*/, long /*offset*/) {
  return model::allocate(size);
}
int __wrap_ftruncate(int /*descriptor*/, long /*size*/) { return 0; }
int __wrap_madvise(void* /*address*/, size_t /*size*/, int /*advice*/) { return 0; }
int __wrap_mprotect(void* /*address*/, size_t /*size*/, int /*protection*/) { return 0; }
int __wrap_munmap(void* /*address*/, size_t /*size*/) { return 0; }

long __wrap_syscall(long number, ...) {
  std::va_list arguments;
  va_start(arguments, number);
  if (number == SYS_membarrier) {
    const int command = va_arg(arguments, int);
    va_end(arguments);
    // Registration precedes main, and so the model.
    const bool is_barrier =
        command == MEMBARRIER_CMD_PRIVATE_EXPEDITED || command == MEMBARRIER_CMD_GLOBAL_EXPEDITED;
    return !is_barrier || model::call_membarrier() ? 0 : -1;
  }
  const void* word = va_arg(arguments, const void*);
  const int operation = va_arg(arguments, int);
  const uint32_t value = va_arg(arguments, uint32_t);
  const void* timeout = va_arg(arguments, const void*);
  va_end(arguments);
  model::require(number == SYS_futex && (operation == FUTEX_WAIT || operation == FUTEX_WAKE),
                 "the system call is modelled");
  if (operation == FUTEX_WAIT) {
    model::futex_wait(word, value, timeout != nullptr);
  } else {
    model::futex_wake(word, static_cast<int>(value));
  }
  return 0;
}

}  // extern "C"
