#pragma once

#include "support/raii.hpp"
#include "support/types.hpp"

namespace lpf {

/// For an exit handler that finds a section running: prints why the job fails, flushes all streams,
/// and returns the non-zero exit status. Further threads that call it block until the process ends.
[[nodiscard]] int report_exit_in_section(int status);

/// Marks the calling thread as process `pid` of a section. While there is any, exit is a failure.
class RunningSection {
 public:
  explicit RunningSection(Pid pid);
  ~RunningSection();

 private:
  ScopedValue<Pid> pid_;
};

}  // namespace lpf
