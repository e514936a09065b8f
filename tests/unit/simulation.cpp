#include "simulation.hpp"

#include <malloc.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "core/context.hpp"
#include "engines/shm/mailbox.hpp"

namespace lpf::test {
namespace {

/// Those of the MPI engines.
constexpr TransportLimits limits{16 * kibibyte, 63 * kibibyte, 32};

struct ReceiveQueues {
  struct Packet {
    const Segment* segment;
    PacketHeader header;
    unsigned round;
  };

  std::mutex mutex;
  std::condition_variable arrival;
  std::map<Pid, std::deque<Packet>> by_source;
};

/// A mailbox, and the segments that do not fit in it.
std::size_t count_cache_lines(const Segment* segment) {
  std::size_t count = 1;
  if (MailboxEndpoint::fits_inline(segment)) return count;
  for (; segment != nullptr; segment = segment->next)
    count += (sizeof *segment + segment->size + cache_line - 1) / cache_line;
  return count;
}

class CountingTransport final : public Transport {
 public:
  CountingTransport(Pid local_pid, const std::vector<TopologyLocation>& locations,
                    ReceiveQueues* queues)
      : Transport(local_pid, locations.size(), test::limits),
        locations_(locations),
        queues_(queues) {}

  [[nodiscard]] PeerAttributes get_attributes(Pid peer) const override {
    return {.eager_threshold = limits.max_eager_size,
            .locality = is_local(peer) ? Locality::same_host : Locality::remote_host,
            .location = locations_[peer]};
  }

  void send_packet(Pid peer, PacketHeader header, Segment* segments,
                   Completion& /*completion*/) override {
    ++sent_count;
    peers.insert(peer);
    const std::size_t lines = is_local(peer) ? count_cache_lines(segments) : 0;
    remote_count += is_local(peer) ? 0 : 1;
    line_count += lines;
    cross_domain_line_count += locations_[peer].domain != locations_[pid].domain ? lines : 0;
    const std::lock_guard lock(queues_[peer].mutex);
    queues_[peer].by_source[pid].push_back({segments, header, round + 1});
    queues_[peer].arrival.notify_one();
  }

  /// It blocks, since thousands of threads that yield would take too long.
  PollResult poll(Pid peer, Fragment& fragment) override {
    peers.insert(peer);
    std::unique_lock lock(queues_[pid].mutex);
    auto& queue = queues_[pid].by_source[peer];
    queues_[pid].arrival.wait(lock, [&] { return !queue.empty(); });
    auto& [segment, header, packet_round] = queue.front();
    round = std::max(round, packet_round);
    const Bytes bytes =
        segment == nullptr ? Bytes{} : std::exchange(segment, segment->next)->bytes();
    fragment = {bytes, header, segment == nullptr};
    if (fragment.is_last) queue.pop_front();
    return PollResult::received;
  }

  [[nodiscard]] WaitPolicy get_wait_policy(Pid /*peer*/) const override { return {0}; }

  [[nodiscard]] bool is_local(Pid peer) const {
    return locations_[peer].host == locations_[pid].host;
  }

  /// Of this process's inbox. Pids are taken to be consecutive within a host.
  [[nodiscard]] std::size_t get_touched_mailbox_size() const {
    constexpr std::size_t page_size = 4 * kibibyte;
    std::set<std::size_t> pages;
    for (const Pid peer : peers) {
      if (!is_local(peer)) continue;
      pages.insert({MailboxEndpoint::get_mailboxes_offset(peer) / page_size,
                    (MailboxEndpoint::get_mailboxes_offset(peer + 1) - 1) / page_size});
    }
    return pages.size() * page_size;
  }

  std::set<Pid> peers;
  unsigned round = 0;
  std::size_t sent_count = 0;
  std::size_t remote_count = 0;
  std::size_t line_count = 0;
  std::size_t cross_domain_line_count = 0;

 private:
  const std::vector<TopologyLocation>& locations_;
  ReceiveQueues* queues_;
};

class Process final : FragmentHandler {
 public:
  Process(Pid pid, const std::vector<TopologyLocation>& locations, ReceiveQueues* queues,
          const SimulationOptions& options)
      : transport(pid, locations, queues), options_(options) {}

  void run_exchange(const Traffic& traffic) {
    const Pid pid = transport.pid;
    const Pid exiting_pid = options_.exiting_pid;
    queue_.send_allocator.first_segment_size = options_.first_segment_size;
    for (Pid to = 0; to < transport.nprocs; ++to) {
      const std::size_t size = traffic(pid, to);
      if (size == 0) continue;
      std::fill_n(queue_.activate_peer(to).send_buffer.append_bytes(queue_.send_allocator, size),
                  size, get_fill_byte(pid, to));
    }
    received_sizes_.resize(transport.nprocs);
    Endpoint endpoint(transport, 0);
    Exchange exchange(endpoint, options_.thresholds);
    const bool is_exiting = pid == exiting_pid;
    exchange.start({is_exiting ? SyncFlags::exit : SyncFlags::sync, pid}, queue_,
                   is_exiting ? nullptr : this);
    is_correct &= exchange.test();
    const SyncFlags flags = exchange.get_reduced_flags();
    if (exiting_pid < transport.nprocs) {
      is_correct &=
          flags.has_only(SyncFlags::exit | (transport.nprocs > 1 ? SyncFlags::sync : 0U)) &&
          flags.get_first_non_sync_pid() == exiting_pid;
      return;
    }
    is_correct &= flags.has_only(SyncFlags::sync);
    for (Pid from = 0; from < transport.nprocs; ++from)
      is_correct &= received_sizes_[from] == traffic(from, pid);
  }

  CountingTransport transport;
  bool is_correct = true;

 private:
  [[nodiscard]] std::byte get_fill_byte(Pid from, Pid to) const {
    return static_cast<std::byte>(from * 37 + (options_.has_equal_contents ? 0 : to * 11) + 1);
  }

  void handle_fragment(Pid origin, Bytes fragment) override {
    const Pid distance = (transport.pid + transport.nprocs - origin - 1) % transport.nprocs;
    is_correct &= std::exchange(last_distance_, distance) <= distance;
    received_sizes_[origin] += fragment.size();
    is_correct &=
        std::ranges::count(fragment, get_fill_byte(origin, transport.pid)) == std::ssize(fragment);
  }

  const SimulationOptions& options_;
  MessageQueue queue_{transport, 0, 0};
  std::vector<std::uint32_t> received_sizes_;
  Pid last_distance_ = 0;
};

}  // namespace

Counts simulate_exchange(const std::vector<TopologyLocation>& locations, const Traffic& traffic,
                         const SimulationOptions& options) {
  std::vector<ReceiveQueues> queues(locations.size());
  std::deque<Process> processes;
  for (Pid pid = 0; pid < locations.size(); ++pid)
    processes.emplace_back(pid, locations, queues.data(), options);
  std::vector<std::jthread> threads;
  threads.reserve(locations.size());
  for (Process& process : processes) threads.emplace_back([&] { process.run_exchange(traffic); });
  threads.clear();

  Counts counts;
  struct HostTotals {
    std::size_t remote_count, mailbox_size, connection_count;
  };
  std::map<Pid, HostTotals> hosts;
  for (const Process& process : processes) {
    const CountingTransport& transport = process.transport;
    counts.is_correct &= process.is_correct;
    counts.round_count = std::max(counts.round_count, transport.round);
    counts.max_sent_count = std::max(counts.max_sent_count, transport.sent_count);
    counts.max_peer_count = std::max(counts.max_peer_count, transport.peers.size());
    counts.max_remote_count_per_process =
        std::max(counts.max_remote_count_per_process, transport.remote_count);
    HostTotals& host = hosts[locations[transport.pid].host];
    host.remote_count += transport.remote_count;
    host.mailbox_size += transport.get_touched_mailbox_size();
    host.connection_count +=
        std::ranges::count_if(transport.peers, [&](Pid peer) { return !transport.is_local(peer); });
    counts.max_remote_count_per_host =
        std::max(counts.max_remote_count_per_host, host.remote_count);
    counts.max_mailbox_size_per_host =
        std::max(counts.max_mailbox_size_per_host, host.mailbox_size);
    counts.max_connection_count_per_host =
        std::max(counts.max_connection_count_per_host, host.connection_count);
    counts.line_count += transport.line_count;
    counts.cross_domain_line_count += transport.cross_domain_line_count;
  }
  return counts;
}

Counts simulate_grid_plan(Pid extent) {
  const std::vector<TopologyLocation> locations = make_hosts(extent * extent * extent, 1);
  std::vector<ReceiveQueues> queues(locations.size());
  const auto get_neighbor = [&](Pid pid, unsigned side) {
    const Pid stride = std::array{1U, extent, extent * extent}[side / 2];
    const Pid coordinate = pid / stride % extent;
    return pid + ((coordinate + (side % 2 == 0 ? 1 : extent - 1)) % extent - coordinate) * stride;
  };
  Counts counts;
  std::mutex mutex;
  const auto run_process = [&](Pid pid) {
    CountingTransport transport(pid, locations, queues.data());
    Context context(transport, {0, {}, nullptr});
    std::array<std::size_t, 7> words{};
    words.back() = pid;
    const lpf_memslot_t slot =
        context.queue.register_slot(words.data(), sizeof words, SlotKind::global);
    bool is_correct = context.begin_capture();
    for (unsigned side = 0; side < 6; ++side) {
      constexpr std::size_t size = sizeof words[0];
      context.queue.add(
          {wire::Opcode::put, slot, 6 * size, get_neighbor(pid, side), slot, side * size, size});
    }
    lpf_plan_t plan = nullptr;
    is_correct &= context.end_capture(&plan, {});
    transport.sent_count = 0;
    is_correct &= context.start_plan(plan) && context.wait_for_plan(plan, nullptr);
    const std::size_t sent_count = transport.sent_count;
    for (unsigned side = 0; side < 6; ++side)
      is_correct &= words[side] == get_neighbor(pid, side ^ 1);
    // Neighbours read the packets in place.
    is_correct &= context.run_barrier();
    const std::lock_guard lock(mutex);
    counts.is_correct &= is_correct;
    counts.max_sent_count = std::max(counts.max_sent_count, sent_count);
  };
  std::vector<std::jthread> threads;
  for (Pid pid = 0; pid < locations.size(); ++pid) threads.emplace_back(run_process, pid);
  threads.clear();
  return counts;
}

std::size_t measure_idle_size(const std::vector<TopologyLocation>& locations) {
  const auto allocated = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  CountingTransport transport(0, locations, nullptr);
  const std::size_t before = allocated();
  Endpoint endpoint(transport, 0);
  const Exchange exchange(endpoint);
  const MessageQueue queue(transport, exchange.get_max_relay_size(),
                           exchange.get_relay_packet_count());
  return allocated() - before + sizeof exchange + sizeof queue;
}

std::vector<TopologyLocation> make_hosts(Pid hosts, Pid processes_each) {
  std::vector<TopologyLocation> locations;
  for (Pid host = 0; host < hosts; ++host)
    locations.insert(locations.end(), processes_each, {host, 0});
  return locations;
}

}  // namespace lpf::test
