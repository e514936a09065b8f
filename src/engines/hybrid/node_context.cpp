#include "engines/hybrid/node_context.hpp"

#include <fstream>

#include "engines/shm/cma_channel.hpp"
#include "engines/shm/fd_passing.hpp"
#include "support/affinity.hpp"
#include "support/limits.hpp"
#include "support/sockets.hpp"

namespace lpf::hybrid {
namespace {

struct RankInfo {
  shm::SocketCredentials credentials;
  shm::CmaProbeTarget cma_target;
  std::size_t host_name_hash;
  /// 0 if the kernel's boot id is unknown.
  std::size_t boot_id_hash;
  std::size_t memory_limit;

  /// Containers may have their own host names or boot ids, so only a connection proves it.
  [[nodiscard]] bool may_share_host(const RankInfo& other) const {
    return host_name_hash == other.host_name_hash || boot_id_hash == other.boot_id_hash ||
           boot_id_hash == 0 || other.boot_id_hash == 0;
  }
};

std::size_t get_boot_id_hash() {
  std::string boot_id;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot_id;
  return boot_id.empty() ? 0 : std::hash<std::string>()(boot_id);
}

/// The collective steps that construct a NodeContext.
class NodeSetup {
 public:
  NodeSetup(NodeContext& node, const EngineContext& context)
      : node_(node),
        bootstrap_(context.bootstrap),
        layout_(context.layout),
        rank_(bootstrap_.rank),
        infos_(allgather_values(bootstrap_, RankInfo{server_.get_credentials(),
                                                     {getpid(), &probe_word_, probe_word_},
                                                     std::hash<std::string>()(get_host_name()),
                                                     get_boot_id_hash(),
                                                     get_memory_limit()})) {}

  /// Each rank connects to the lowest one that it can.
  void find_hosts() {
    Pid lowest = 0;
    for (; lowest < rank_; ++lowest) {
      if (!infos_[lowest].may_share_host(infos_[rank_])) continue;
      connection_ = shm::connect_to_server(infos_[lowest].credentials);
      if (connection_) break;
    }
    const std::vector<Pid> servers = allgather_values(bootstrap_, lowest);
    for (const Pid server : servers)
      hosts_.push_back(servers[server] == server ? server : static_cast<Pid>(hosts_.size()));
    assign_partitions();
  }

  /// The ranks of a host that have the same affinity mask divide its CPUs. Returns the domain of
  /// each thread.
  std::vector<Pid> bind_local_threads(BindingPolicy policy) {
    const std::vector<unsigned>& cpus = get_job_cpus().allowed;
    std::vector<Pid> domains(node_.thread_count);
    if (policy != BindingPolicy::none) {
      const auto bindings = compute_bindings(cpus, policy, layout_.cpu_sharing_count);
      for (Pid thread = 0; thread < node_.thread_count; ++thread) {
        node_.bindings.push_back(bindings[layout_.cpu_sharing_offset + thread]);
        domains[thread] = node_.bindings.back().domain;
      }
    } else if (partition_count_ > max_direct_local_count) {
      // A hint: a busy process rarely migrates, and a launcher binds a rank of several threads.
      const unsigned cpu = node_.thread_count == 1 ? get_current_cpu() : cpus.front();
      const std::vector<unsigned> cpu_domains = find_cpu_domains(cpus);
      std::ranges::fill(domains, cpu < cpu_domains.size() ? cpu_domains[cpu] : 0);
    }
    return domains;
  }

  void bind_threads(BindingPolicy policy) {
    const auto bind = [&] { return vector_to_bytes(bind_local_threads(policy)); };
    for (const std::string& blob : allgather_results(bootstrap_, bind)) {
      for (const Pid domain : vector_from_bytes<Pid>(blob))
        node_.locations.push_back({.domain = domain});
    }
  }

  void share_segment() {
    const bool is_server = hosts_[rank_] == rank_;
    const shm::SegmentLayout segment_layout(partition_count_);
    bool has_failed = false;
    const auto try_step = [&](const auto& step) {
      try {
        if (!has_failed && partition_count_ > node_.thread_count) step();
      } catch (const std::runtime_error& error) {
        log_info("process {}: no shared memory, so this host's processes use the network: {}",
                 node_.first_pid, error.what());
        has_failed = true;
      }
    };
    FileDescriptor file;
    try_step([&] {
      if (is_server) server_.send_fd(file = shm::SharedSegment::create_file(segment_layout));
    });
    bootstrap_.barrier();
    try_step([&] {
      if (!is_server) file = shm::receive_fd(connection_);
      has_failed = !file;
      if (file) map_segment(std::move(file), segment_layout);
    });
    split_failed_hosts(allgather_values(bootstrap_, has_failed));
  }

  /// All ranks of a host have the heaps mapped, or none.
  void share_heaps() {
    // After abort(), a peer could read a packet or a source that has been released.
    if (!node_.has_shared_hosts || bootstrap_.survives_peer_failure()) return;
    const std::size_t memory_size =
        std::ranges::max(infos_, {}, &RankInfo::memory_limit).memory_limit;
    auto& segment = node_.segment;
    const std::vector<bool> is_mapped = allgather_values(
        bootstrap_, segment && shm::SharedSegment::are_heaps_allowed() &&
                        segment->try_map_heaps(segment->layout.choose_heap_size(memory_size)));
    for (Pid rank = 0; segment && rank < hosts_.size(); ++rank) {
      if (hosts_[rank] == hosts_[rank_] && !is_mapped[rank]) segment->unmap_heaps();
    }
  }

  /// Not collective; peers read the results after the next barrier.
  void probe_local_ranks() {
    for (Pid rank = 0; rank < hosts_.size(); ++rank) {
      if (rank == rank_ || hosts_[rank] != hosts_[rank_]) continue;
      // abort() could not stop a peer's write to this process.
      const bool has_cma =
          !bootstrap_.survives_peer_failure() && shm::probe_cma(infos_[rank].cma_target);
      node_.has_cma &= has_cma;
      for (Pid owner = 0; owner < layout_.get_thread_count(rank); ++owner) {
        for (Pid thread = 0; thread < node_.thread_count; ++thread) {
          node_.segment->get_ring_control(get_partition(rank, owner), get_partition(rank_, thread))
              .has_cma = has_cma;
        }
      }
    }
  }

 private:
  [[nodiscard]] Pid get_partition(Pid rank, Pid thread) const {
    return node_.partition_indices[layout_.get_first_pid(rank) + thread];
  }

  void assign_partitions() {
    partition_count_ = 0;
    node_.partition_indices.clear();
    for (Pid pid = 0; pid < layout_.get_process_count(); ++pid) {
      const bool is_local = hosts_[layout_.get_rank(pid)] == hosts_[rank_];
      node_.partition_indices.push_back(is_local ? partition_count_++ : no_peer);
    }
  }

  void map_segment(FileDescriptor file, const shm::SegmentLayout& segment_layout) {
    node_.segment.emplace(std::move(file), segment_layout);
    const AffinityGuard affinity_guard;
    for (Pid thread = 0; thread < node_.thread_count; ++thread) {
      if (!node_.bindings.empty()) set_affinity({node_.bindings[thread].cpu});
      node_.segment->reserve_partition(get_partition(rank_, thread));
    }
  }

  /// Where one rank has failed, each rank of its host becomes a host of its own.
  void split_failed_hosts(const std::vector<bool>& has_failed) {
    std::vector<bool> is_split(hosts_.size());
    for (Pid rank = 0; rank < hosts_.size(); ++rank) {
      if (has_failed[rank]) is_split[hosts_[rank]] = true;
    }
    if (is_split[hosts_[rank_]]) node_.segment.reset();
    for (Pid rank = 0; rank < hosts_.size(); ++rank) {
      if (is_split[hosts_[rank]]) hosts_[rank] = rank;
      node_.has_shared_hosts |= hosts_[rank] != rank;
      node_.has_several_hosts |= hosts_[rank] != 0;
    }
    assign_partitions();
    for (Pid pid = 0; pid < node_.locations.size(); ++pid)
      node_.locations[pid].host = hosts_[layout_.get_rank(pid)];
  }

  NodeContext& node_;
  Bootstrap& bootstrap_;
  const JobLayout& layout_;
  const Pid rank_;
  shm::FdServer server_;
  std::uint64_t probe_word_ = server_.get_credentials().name[0];
  /// These two are by rank.
  std::vector<RankInfo> infos_;
  std::vector<Pid> hosts_;
  Pid partition_count_ = 0;
  FileDescriptor connection_;
};

}  // namespace

NodeContext::NodeContext(const EngineContext& context)
    : first_pid(context.layout.get_first_pid(context.bootstrap.rank)),
      thread_count(context.layout.get_thread_count(context.bootstrap.rank)),
      is_oversubscribed(context.layout.is_oversubscribed) {
  NodeSetup setup(*this, context);
  setup.find_hosts();
  setup.bind_threads(context.settings.pinning);
  setup.share_segment();
  setup.share_heaps();
  run_collectively(context.bootstrap, [&] {
    setup.probe_local_ranks();
    mailbox_region.emplace(thread_count);
  });
}

}  // namespace lpf::hybrid
