#include "support/error.hpp"
#include "tcp/tcp_bootstrap.hpp"

namespace lpf::tcp {
namespace {

using namespace std::chrono_literals;

/// Between checks of the bootstrap's socket.
constexpr Clock::duration check_interval = 20ms;
constexpr unsigned polls_per_clock_read = 64;

/// A process that has finished may exit before its last packets have been received.
constexpr auto grace_period = 500ms;

/// No launcher ends a TCP group that has lost a process. This makes the survivors' waits fail.
class MonitoredTransport final : public Transport {
 public:
  MonitoredTransport(TcpBootstrap& bootstrap, std::unique_ptr<Transport> inner)
      : Transport(inner->pid, inner->nprocs, inner->limits),
        bootstrap_(bootstrap),
        inner_(std::move(inner)) {}

  [[nodiscard]] PeerAttributes get_attributes(Pid peer) const override {
    return inner_->get_attributes(peer);
  }
  [[nodiscard]] WaitPolicy get_wait_policy(Pid peer) const override {
    return inner_->get_wait_policy(peer);
  }

  void send_packet(Pid peer, PacketHeader header, Segment* segments,
                   Completion& completion) override {
    call_inner(&Transport::send_packet, peer, header, segments, completion);
  }
  std::unique_ptr<MemoryHandle> register_memory(const MemoryRange& range) override {
    return call_inner(&Transport::register_memory, range);
  }
  RemoteDescriptor get_remote_descriptor(Pid peer, MemoryHandle* memory, Bytes part,
                                         Access access) override {
    return call_inner(&Transport::get_remote_descriptor, peer, memory, part, access);
  }
  void start_rma(Pid peer, Direction direction, const TransferDescriptor* transfers,
                 Completion& completion) override {
    call_inner(&Transport::start_rma, peer, direction, transfers, completion);
  }
  void start_two_sided(Pid peer, Direction direction, const TransferDescriptor* transfers,
                       Completion& completion) override {
    call_inner(&Transport::start_two_sided, peer, direction, transfers, completion);
  }
  bool poll_libraries() override { return call_inner(&Transport::poll_libraries); }

  PollResult poll(Pid peer, Fragment& fragment) override {
    const PollResult result = call_inner(&Transport::poll, peer, fragment);
    if (result != PollResult::received) count_poll();
    return result;
  }

  bool progress() override {
    const bool is_busy = call_inner(&Transport::progress);
    if (is_busy) count_poll();
    return is_busy;
  }

  void wait_for_event(Pid peer, const Backoff::SleepLimits& sleep_limits) override {
    // A failure causes no wake-up.
    const auto timeout = std::min(sleep_limits.timeout.value_or(check_interval), check_interval);
    check_bootstrap();
    call_inner(&Transport::wait_for_event, peer,
               Backoff::SleepLimits{sleep_limits.backoff, timeout});
  }

  void attach_thread() override {
    if (!failure_) inner_->attach_thread();
  }
  void close() override {
    if (!failure_) call_inner(&Transport::close);
  }
  void abort() override { set_failure("the transport has been aborted"); }

 private:
  template <typename Function, typename... Arguments>
  std::invoke_result_t<Function, Transport&, Arguments...> call_inner(Function function,
                                                                      Arguments&&... arguments) {
    if (failure_) [[unlikely]]
      throw PeerFailureError(*failure_);
    try {
      return (*inner_.*function)(std::forward<Arguments>(arguments)...);
    } catch (const std::runtime_error& error) {
      // The peer may only have aborted because of a third process, which the server will name.
      const auto peer_failure = bootstrap_.poll_peer_failure(Clock::now() + grace_period);
      if (!peer_failure) bootstrap_.disconnect();
      throw set_failure(peer_failure.value_or(error.what()));
    }
  }

  void count_poll() {
    if (++poll_count_ % polls_per_clock_read == 0) check_bootstrap();
  }

  void check_bootstrap() {
    const auto now = Clock::now();
    if (now < next_check_time_) return;
    next_check_time_ = now + check_interval;
    const auto peer_failure = bootstrap_.poll_peer_failure();
    if (!peer_failure) return;
    if (!grace_deadline_) grace_deadline_ = now + grace_period;
    if (now > *grace_deadline_) throw set_failure(*peer_failure);
  }

  /// Only the first failure counts; returns that.
  PeerFailureError set_failure(const std::string& message) {
    if (failure_) return *failure_;
    const PeerFailureError& failure = failure_.emplace(message);
    inner_->abort();
    return failure;
  }

  TcpBootstrap& bootstrap_;
  std::unique_ptr<Transport> inner_;
  std::optional<PeerFailureError> failure_;
  unsigned poll_count_ = 0;
  Clock::time_point next_check_time_;
  std::optional<Clock::time_point> grace_deadline_;
};

}  // namespace
}  // namespace lpf::tcp

void lpf_monitor_transport(lpf::Bootstrap& bootstrap, std::unique_ptr<lpf::Transport>& transport) {
  transport = std::make_unique<lpf::tcp::MonitoredTransport>(
      static_cast<lpf::tcp::TcpBootstrap&>(bootstrap), std::move(transport));
}
