#include "scenarios.hpp"

#include <optional>

#include "engines/pthread/thread_transport.hpp"
#include "engines/shm/shm_transport.hpp"
#include "support/affinity.hpp"

namespace lpf::test {
namespace {

using model::max_process_count;

/// Smaller than the largest fragment, so that it often fills and wraps.
constexpr std::size_t ring_size = 64;

/// The sizes of a packet's segments; 0 where there is none.
using PacketShape = std::array<std::size_t, 2>;
constexpr std::size_t max_segment_size = 70;
constexpr std::size_t max_inline_size = MailboxEndpoint::max_inline_size;
constexpr std::array<PacketShape, 8> shapes{
    {{}, {1}, {8}, {20}, {max_inline_size}, {max_inline_size + 1}, {3, 9}, {max_segment_size, 5}}};
constexpr unsigned inline_shape_count = 5;

/// Differs from the byte at the same address in any earlier packet.
std::byte get_pattern_byte(std::size_t seed, std::size_t index) {
  return std::byte(seed * 37 + index * 11 + 1);
}

void fill_pattern(std::span<std::byte> bytes, std::size_t seed) {
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = get_pattern_byte(seed, i);
}

void verify_pattern(Bytes bytes, std::size_t seed) {
  for (std::size_t i = 0; i < bytes.size(); ++i)
    model::require(bytes[i] == get_pattern_byte(seed, i), "the bytes are those that were sent");
}

struct PacketBuffer {
  struct SegmentStorage {
    Segment segment;
    std::array<std::byte, max_segment_size> bytes;
  };
  std::array<SegmentStorage, std::tuple_size_v<PacketShape>> storage;

  Segment* write_packet(const PacketShape& shape, std::size_t seed) {
    Segment* first = nullptr;
    for (std::size_t i = shape.size(); i-- > 0;) {
      if (shape[i] == 0) continue;
      Segment& segment = storage[i].segment;
      segment.next = std::exchange(first, &segment);
      segment.size = shape[i];
      fill_pattern({segment.data(), segment.size}, seed + i);
    }
    return first;
  }
};

template <typename Value>
Value* allocate_shared(std::size_t count) {
  return static_cast<Value*>(model::allocate(count * sizeof(Value)));
}

/// The immediate data of a packet holds its sequence number and its shape.
class Process {
 public:
  explicit Process(std::unique_ptr<Transport> owned_transport)
      : transport(std::move(owned_transport)), pid(transport->pid) {}

  void send_packet(Pid peer, PacketBuffer& buffer,
                   unsigned shape_index = model::get_random_below(shapes.size())) {
    const std::uint32_t immediate = ++sent_counts_[peer] * shapes.size() + shape_index;
    transport->send_packet(peer, {immediate, opcode, context_id},
                           buffer.write_packet(shapes[shape_index], immediate), completion);
  }

  /// `on_arrival` runs between the arrival of a fragment and the reading of its bytes.
  void receive_packet(Pid peer, const std::function<void()>& on_arrival = {}) {
    const unsigned sequence_number = ++received_counts_[peer];
    Fragment fragment{};
    for (std::size_t i = 0; !fragment.is_last; ++i) {
      wait_until(peer, [&] { return transport->poll(peer, fragment) == PollResult::received; });
      if (on_arrival) on_arrival();
      const std::uint32_t immediate = fragment.header.immediate;
      model::require(fragment.header == PacketHeader{immediate, opcode, context_id},
                     "the header is unchanged");
      model::require(immediate / shapes.size() == sequence_number, "packets arrive in order");
      const PacketShape& shape = shapes[immediate % shapes.size()];
      model::require(fragment.bytes.size() == shape[i], "a fragment has its segment's size");
      verify_pattern(fragment.bytes, immediate + i);
      model::require(fragment.is_last == (i + 1 == shape.size() || shape[i + 1] == 0),
                     "a packet ends with its last segment");
    }
  }

  template <typename Value>
  Value* allocate_buffer(std::size_t count) {
    SharedHeap* heap = transport->get_shared_heap();
    if (heap == nullptr) return allocate_shared<Value>(count);
    return reinterpret_cast<Value*>(heap->allocate_block(count * sizeof(Value), true));
  }

  void wait_for_completion() {
    wait_until(no_peer, [&] { return completion.is_done(); });
  }

  const std::unique_ptr<Transport> transport;
  const Pid pid;
  Completion completion;
  std::uint8_t opcode = PacketHeader::min_unsolicited_opcode - 1;

 private:
  static constexpr std::uint8_t context_id = 0x56;

  /// Like Backoff::wait_until, but it sleeps at random instead of by the clock.
  void wait_until(Pid peer, const std::function<bool()>& is_ready) {
    while (!is_ready()) {
      Backoff::SleepLimits limits{};
      if (transport->progress()) limits.timeout = limits.backoff;
      if (model::get_random_below(2) == 0) transport->wait_for_event(peer, limits);
      model::yield();
    }
  }

  std::array<unsigned, max_process_count> sent_counts_{};
  std::array<unsigned, max_process_count> received_counts_{};
};

class Job : public model::Scenario {
 public:
  Job(TransportKind kind, Pid process_count) : nprocs(process_count) {
    if (kind == TransportKind::threads) {
      region_.emplace(nprocs);
      for (Pid pid = 0; pid < nprocs; ++pid)
        processes_[pid].emplace(std::make_unique<ThreadTransport>(*region_, pid));
      return;
    }
    segment_.emplace(FileDescriptor(), shm::SegmentLayout(nprocs, ring_size));
    if (kind == TransportKind::shm_with_heaps)
      model::require(segment_->try_map_heaps(4 * std::size_t(getpagesize())),
                     "the heaps are mapped");
    for (Pid pid = 0; pid < nprocs; ++pid) {
      processes_[pid].emplace(std::make_unique<shm::ShmTransport>(*segment_, pid, true));
      for (Pid peer = 0; peer < nprocs; ++peer) {
        const shm::RingControl& control = segment_->get_ring_control(pid, peer);
        model::set_role(&control.producer_index, model::AtomicRole::producer_index);
        model::set_role(&control.consumer_index, model::AtomicRole::consumer_index);
      }
    }
  }

  void run(unsigned pid) final {
    if (pid < nprocs) run_process(*processes_[pid]);
  }

 protected:
  virtual void run_process(Process& process) = 0;

  const Pid nprocs;

 private:
  std::optional<MailboxRegion> region_;
  std::optional<shm::SharedSegment> segment_;
  std::array<std::optional<Process>, max_process_count> processes_;
};

class Exchanges final : public Job {
 public:
  explicit Exchanges(TransportKind kind) : Job(kind, max_process_count) {
    for (unsigned& count : packet_counts_) count = 1 + model::get_random_below(max_packet_count);
  }

 private:
  /// A process can be a round ahead of its peer.
  static constexpr std::size_t max_packet_count = Transport::max_outstanding_packets / 2;

  void run_process(Process& process) override {
    // Double-buffered, like the arenas.
    const std::size_t buffers_per_round = max_packet_count * (nprocs - 1);
    auto* const buffers = process.allocate_buffer<PacketBuffer>(2 * buffers_per_round);
    for (std::size_t round = 0; round < packet_counts_.size(); ++round) {
      PacketBuffer* buffer = buffers + round % 2 * buffers_per_round;
      for (Pid step = 1; step < nprocs; ++step) {
        for (unsigned i = 0; i < packet_counts_[round]; ++i)
          process.send_packet((process.pid + step) % nprocs, *buffer++);
      }
      for (Pid step = 1; step < nprocs; ++step) {
        for (unsigned i = 0; i < packet_counts_[round]; ++i)
          process.receive_packet((process.pid + step) % nprocs);
      }
      process.wait_for_completion();
    }
  }

  std::array<unsigned, 4> packet_counts_{};
};

class Bursts final : public Job {
 public:
  Bursts(TransportKind kind, unsigned max_packet_count, bool is_unsolicited)
      : Job(kind, 2), is_unsolicited_(is_unsolicited) {
    for (unsigned& count : packet_counts_) count = 1 + model::get_random_below(max_packet_count);
    packet_counts_[0] = max_packet_count;
  }

 private:
  void run_process(Process& process) override {
    auto* const buffers = process.allocate_buffer<PacketBuffer>(packet_counts_[0]);
    const Pid peer = 1 - process.pid;
    if (is_unsolicited_) process.opcode = PacketHeader::min_unsolicited_opcode;
    for (std::size_t round = 0; round < packet_counts_.size(); ++round) {
      for (unsigned i = 0; i < packet_counts_[round]; ++i) {
        if (round % 2 == process.pid) {
          process.send_packet(peer, buffers[i]);
        } else {
          process.receive_packet(peer);
        }
      }
      process.wait_for_completion();
    }
  }

  bool is_unsolicited_;
  std::array<unsigned, 6> packet_counts_{};
};

class Echoes final : public Job {
 public:
  Echoes() : Job(TransportKind::threads, 2) {}

 private:
  void run_process(Process& process) override {
    PacketBuffer& buffer = *process.allocate_buffer<PacketBuffer>(1);
    const Pid peer = 1 - process.pid;
    const auto send_response = [&] {
      process.send_packet(peer, buffer, model::get_random_below(inline_shape_count));
    };
    send_response();
    for (unsigned round = 0; round < 6; ++round) process.receive_packet(peer, send_response);
  }
};

class Transfers final : public Job {
 public:
  Transfers(TransportKind kind, bool waits_for_completion)
      : Job(kind, 2), waits_for_completion_(waits_for_completion) {}

 private:
  static constexpr std::size_t size = 2 * ring_size + 13;

  void run_process(Process& process) override {
    auto* const buffers = process.allocate_buffer<PacketBuffer>(2);
    Transport& transport = *process.transport;
    const Pid peer = 1 - process.pid;
    const auto run_barrier = [&](PacketBuffer& buffer) {
      process.send_packet(peer, buffer);
      process.receive_packet(peer);
      process.wait_for_completion();
    };
    const std::span source(process.allocate_buffer<std::byte>(size), size);
    const std::span destination(process.allocate_buffer<std::byte>(size), size);
    for (unsigned round = 0; round < 2; ++round) {
      fill_pattern(source, 2 * round + process.pid);
      remotes_[process.pid] = transport.get_remote_descriptor(peer, nullptr, source, Access::read);
      run_barrier(buffers[0]);
      const TransferDescriptor inbound{nullptr, destination.data(), size, nullptr, remotes_[peer]};
      const TransferDescriptor outbound{nullptr, source.data(), size, nullptr, {}};
      if (inbound.remote.is_rma_accessible()) {
        transport.start_rma(peer, Direction::inbound, &inbound, process.completion);
      } else {
        transport.start_two_sided(peer, Direction::inbound, &inbound, process.completion);
        transport.start_two_sided(peer, Direction::outbound, &outbound, process.completion);
      }
      if (waits_for_completion_) process.wait_for_completion();
      run_barrier(buffers[1]);
      verify_pattern(destination, 2 * round + peer);
    }
  }

  const bool waits_for_completion_;
  RemoteDescriptor* const remotes_ = allocate_shared<RemoteDescriptor>(2);
};

class WriteAfterSend final : public Job {
 public:
  WriteAfterSend() : Job(TransportKind::threads, 2) {}

 private:
  void run_process(Process& process) override {
    if (process.pid == 1) return process.receive_packet(0);
    PacketBuffer& buffer = *process.allocate_buffer<PacketBuffer>(1);
    process.send_packet(1, buffer, shapes.size() - 1);
    buffer.storage.back().bytes[0] = {};
  }
};

template <typename Scenario, typename... Arguments>
model::ScenarioFactory make_factory(Arguments... arguments) {
  return [=] { return std::make_unique<Scenario>(arguments...); };
}

}  // namespace

model::ScenarioFactory make_exchanges(TransportKind kind) { return make_factory<Exchanges>(kind); }
model::ScenarioFactory make_bursts(TransportKind kind, unsigned max_packet_count,
                                   bool is_unsolicited) {
  return make_factory<Bursts>(kind, max_packet_count, is_unsolicited);
}
model::ScenarioFactory make_echoes() { return make_factory<Echoes>(); }
model::ScenarioFactory make_transfers(TransportKind kind, bool waits_for_completion) {
  return make_factory<Transfers>(kind, waits_for_completion);
}
model::ScenarioFactory make_write_after_send() { return make_factory<WriteAfterSend>(); }

}  // namespace lpf::test

/// Replaces liblpf's. Only the wait policy depends on it, which the scenarios ignore.
const lpf::CpuSet* lpf::lpf_get_job_cpus() {
  static const CpuSet cpus;
  return &cpus;
}
