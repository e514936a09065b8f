#pragma once

#include <sys/mman.h>
#include <unistd.h>
#include <cstddef>
#include <memory>
#include <utility>

namespace lpf {

template <auto Release>
struct Releaser {
  void operator()(auto* handle) const noexcept { Release(handle); }
};

/// The one owner of a C library's object.
template <typename Object, auto Release>
using Handle = std::unique_ptr<Object, Releaser<Release>>;

/// Owns a file descriptor; false if there is none.
class FileDescriptor {
 public:
  explicit FileDescriptor(int number = -1) : number_(number) {}
  FileDescriptor(FileDescriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~FileDescriptor() {
    if (*this) close(number_);
  }

  explicit operator bool() const { return number_ >= 0; }
  [[nodiscard]] int get() const { return number_; }

 private:
  int number_;
};

struct Unmapper {
  std::size_t size;
  void operator()(std::byte* start) const noexcept { munmap(start, size); }
};
using MappedMemory = std::unique_ptr<std::byte, Unmapper>;

/// Readable and writable pages; null, with errno set, if there are none.
[[nodiscard]] inline MappedMemory map_pages(std::size_t size, int flags, int descriptor = -1) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, descriptor, 0);
  return {start == MAP_FAILED ? nullptr : static_cast<std::byte*>(start), {size}};
}

/// Calls a function at the end of a scope, also during unwinding.
template <typename Function>
class ScopeExit {
 public:
  explicit ScopeExit(Function function) : function_(function) {}
  ScopeExit(const ScopeExit&) = delete;
  ScopeExit& operator=(const ScopeExit&) = delete;
  ~ScopeExit() { function_(); }

 private:
  Function function_;
};

/// Gives `variable` a value until the end of a scope.
template <typename Value>
class ScopedValue {
 public:
  ScopedValue(Value& variable, Value value)
      : variable_(variable), previous_(std::exchange(variable, value)) {}
  ScopedValue(const ScopedValue&) = delete;
  ScopedValue& operator=(const ScopedValue&) = delete;
  ~ScopedValue() { variable_ = previous_; }

 private:
  Value& variable_;
  Value previous_;
};

}  // namespace lpf
