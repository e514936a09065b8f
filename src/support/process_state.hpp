#pragma once

#include "support/settings.hpp"

// State that exists once per operating-system process. Only liblpf links the definitions; plug-ins
// reach what they need of it through the lpf_* functions that the headers here declare.

namespace lpf {

/// The environment, as of the first call.
[[nodiscard]] const Settings& get_settings();

/// Takes the main thread's affinity mask for get_job_cpus(). Safe before any constructor has run.
void record_job_cpus();

/// Whether this process is a copy, by fork, of the one that loaded LPF.
[[nodiscard]] bool is_forked_child();

/// The status of a job that lpf_abort or the debug layer has ended.
inline constexpr int abort_status = 6;

/// From now on the job has other ranks, which `handler` ends. It returns only if there are none.
void set_abort_handler(void (*handler)(int status));

/// Ends every process of the job at once, without destructors or exit handlers.
[[noreturn]] void abort_job(int status);

}  // namespace lpf
