#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "support/settings.hpp"
#include "transport/bootstrap.hpp"
#include "transport/transport.hpp"

// The exports of the module join-tcp.so.

namespace lpf::tcp {

/// The arguments of lpf_tcp_initialize.
struct BootstrapConfig {
  std::string server;
  std::string port;
  std::chrono::milliseconds timeout;
  Pid pid;
  Pid nprocs;
};

}  // namespace lpf::tcp

/// Returns a new bootstrap once all processes have joined, or throws the reason. Its collective
/// calls throw PeerFailureError once a process has failed.
extern "C" lpf::Bootstrap* lpf_create_tcp_bootstrap(const lpf::tcp::BootstrapConfig* config,
                                                    const lpf::Settings* settings);

/// Wraps `transport`, so that it aborts and throws PeerFailureError when a process of `bootstrap`
/// has failed. `bootstrap` is from lpf_create_tcp_bootstrap, and outlives the transport.
extern "C" void lpf_monitor_transport(lpf::Bootstrap& bootstrap,
                                      std::unique_ptr<lpf::Transport>& transport);
