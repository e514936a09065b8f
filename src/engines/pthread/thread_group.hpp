#pragma once

#include <memory>

#include "transport/transport.hpp"

namespace lpf {

/// Waits until `nprocs` threads of this process have called it. Throws on all of them if their
/// arguments are inconsistent.
[[nodiscard]] std::unique_ptr<Transport> create_thread_group(Pid pid, Pid nprocs);

}  // namespace lpf
