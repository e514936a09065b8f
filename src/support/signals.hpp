#pragma once

#include <csignal>

namespace lpf {

/// For a thread of LPF's own, since the program's signals are for the program's threads. Returns
/// the previous mask.
inline sigset_t block_all_signals() {
  sigset_t all_signals;
  sigset_t previous_mask;
  sigfillset(&all_signals);
  pthread_sigmask(SIG_SETMASK, &all_signals, &previous_mask);
  return previous_mask;
}

}  // namespace lpf
