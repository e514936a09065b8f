#include "transport/rails.hpp"

#include <algorithm>
#include <map>

#include "support/affinity.hpp"
#include "support/sockets.hpp"
#include "support/text.hpp"
#include "support/topology.hpp"
#include "transport/local_rails.hpp"
#include "transport/multirail_transport.hpp"
#include "transport/rail_probe.hpp"

namespace lpf {
namespace {

constexpr std::size_t max_attempt_count = 4;
constexpr std::chrono::seconds later_timeout{4};

std::string pack_devices(const std::vector<NetworkDevice>& devices) {
  std::vector<std::string> fields;
  fields.reserve(devices.size() + 1);
  for (const NetworkDevice& device : devices) {
    fields.push_back(pack_blobs({device.kind, device.port, device.subnet, device.address,
                                 to_bytes(device.rate), to_bytes(device.priority)}));
  }
  fields.push_back(get_host_name());
  return pack_blobs(fields);
}

RankDevices unpack_devices(const std::string& packed) {
  std::vector<std::string> blobs = unpack_blobs(packed);
  RankDevices rank{blobs.at(blobs.size() - 1), {}};
  blobs.pop_back();
  for (const std::string& blob : blobs) {
    const std::vector<std::string> fields = unpack_blobs(blob);
    rank.devices.push_back({fields.at(0), fields.at(1), fields.at(2), fields.at(3),
                            from_bytes<std::uint64_t>(fields.at(4)),
                            from_bytes<unsigned>(fields.at(5))});
  }
  return rank;
}

/// The collective steps of connect_rails().
class RailSetup {
 public:
  RailSetup(const EngineContext& context, const NetworkDriver& driver)
      : context_(context), driver_(driver), bootstrap_(context.bootstrap) {
    std::string packed;
    run_collectively(bootstrap_, [&] {
      devices_ = driver.query_devices();
      packed = pack_devices(devices_);
    });
    struct Summary {
      std::size_t hash;
      std::size_t max_rail_count;
    };
    const Summary own{std::hash<std::string>{}(packed),
                      get_max_rail_count(devices_.front(), context.settings)};
    // The ranks of a host usually have the same list, which only the first sends.
    std::map<std::size_t, Pid> indices;
    for (const auto& [hash, max_rail_count] : allgather_values(bootstrap_, own)) {
      max_rail_count_ = std::min(max_rail_count_, max_rail_count);
      const auto [index, is_new] = indices.emplace(hash, indices.size());
      if (!is_new && list_indices_.size() == bootstrap_.rank) packed.clear();
      list_indices_.push_back(index->second);
    }
    std::map<std::string, Pid> hosts;
    for (const std::string& blob : bootstrap_.allgather(packed)) {
      const auto rank = static_cast<Pid>(hosts_.size());
      if (!blob.empty()) lists_.emplace_back(unpack_devices(blob)).first_rank = rank;
      const auto [host, is_new] =
          hosts.emplace(lists_[list_indices_[rank]].host_name, hosts.size());
      if (is_new) first_ranks_.push_back(rank);
      hosts_.push_back(host->second);
    }
  }

  Transports connect_best_group() {
    std::vector<RailGroup> groups = plan_rails(lists_, max_rail_count_);
    groups.resize(std::min(groups.size(), max_attempt_count));
    std::string errors;
    std::vector<const RailGroup*> timed_out_groups;
    for (const RailGroup& group : groups) {
      try {
        RailProbes probes = open_group(group);
        remove_unreachable_rails(context_, probes,
                                 errors.empty() ? driver_.first_timeout : later_timeout);
        if (probes.size() > 1 && first_ranks_.size() > 1)
          remove_slow_rails(context_, probes, first_ranks_);
        // A job that could not use its best hardware says so without being asked.
        const bool is_degraded = !errors.empty() && get_first_device(groups.front()).rate > 0;
        if (is_degraded && bootstrap_.rank == 0)
          log_info("using [{}] after a failure: {}", get_first_device(group).kind, errors);
        return combine_rails(group, probes);
      } catch (const RailTimeoutError& error) {
        append_error(errors, group, error);
        if (driver_.retry_timeout.count() > 0) timed_out_groups.push_back(&group);
      } catch (const CollectiveError& error) {
        append_error(errors, group, error);
      }
    }
    for (const RailGroup* group : timed_out_groups) {
      try {
        return retry_group(*group, driver_.retry_timeout / std::ssize(timed_out_groups));
      } catch (const CollectiveError& error) {
        append_error(errors, *group, error);
      }
    }
    throw CollectiveError(errors);
  }

 private:
  Transports retry_group(const RailGroup& group, std::chrono::seconds timeout) {
    if (bootstrap_.rank == 0) {
      log_info("the test packets of {} timed out; retrying with a timeout of {} s",
               format_group(group), timeout.count());
    }
    RailProbes probes = open_group(group);
    remove_unreachable_rails(context_, probes, timeout);
    remove_extra_rails(context_, probes);
    return combine_rails(group, probes);
  }

  [[nodiscard]] std::string format_group(const RailGroup& group) const {
    const NetworkDevice& device = get_first_device(group);
    return fmt::format("[{} on {}]", device.kind, device.port);
  }

  void append_error(std::string& errors, const RailGroup& group,
                    const CollectiveError& error) const {
    errors += fmt::format("{}{} {}", errors.empty() ? "" : "; ", format_group(group), error.what());
  }

  /// Equal on all ranks.
  [[nodiscard]] const NetworkDevice& get_first_device(const RailGroup& group) const {
    return lists_.front().devices[group.front().front()];
  }

  [[nodiscard]] unsigned get_device_index(const RailDevices& rail) const {
    return rail[list_indices_[bootstrap_.rank]];
  }

  RailProbes open_group(const RailGroup& group) {
    // Within a host, the kernel passes the traffic of all interfaces through memory.
    const bool is_one_enough = first_ranks_.size() == 1 && get_first_device(group).rate == 0;
    RailProbes probes;
    for (std::size_t rail = 0; rail < group.size(); ++rail) {
      const unsigned index = get_device_index(group[rail]);
      const std::size_t port_rail_count = std::ranges::count_if(group, [&](const auto& other) {
        return devices_[get_device_index(other)].port == devices_[index].port;
      });
      try {
        probes.emplace_back(
            rail, driver_.open_rail({index, request_count_++, group.size(), port_rail_count}));
        if (is_one_enough || bootstrap_.rank_count == 1) break;
      } catch (const CollectiveError& error) {
        if (probes.empty() && rail + 1 == group.size()) throw;
        if (context_.settings.log_level > 0 && bootstrap_.rank == 0)
          log_info("rail {} is not used: {}", rail, error.what());
      }
    }
    return probes;
  }

  /// By pid.
  std::vector<ProcessLocality> allgather_localities(
      const std::vector<const NetworkDevice*>& rails) {
    const JobLayout& layout = context_.layout;
    std::vector<ProcessLocality> processes;
    for (const std::string& blob : allgather_results(bootstrap_, [&] {
           const std::vector<unsigned>& cpus = get_job_cpus().allowed;
           std::vector<ProcessLocality> threads(
               layout.get_thread_count(bootstrap_.rank),
               {hosts_[bootstrap_.rank], find_local_rails(rails, cpus)});
           if (const auto pinning = context_.settings.pinning; pinning != BindingPolicy::none) {
             const auto bindings = compute_bindings(cpus, pinning, layout.cpu_sharing_count);
             std::size_t index = layout.cpu_sharing_offset;
             for (ProcessLocality& thread : threads)
               thread.local_rails = find_local_rails(rails, {bindings[index++].cpu});
           }
           return vector_to_bytes(threads);
         })) {
      for (const auto& process : vector_from_bytes<ProcessLocality>(blob))
        processes.push_back(process);
    }
    return processes;
  }

  Transports combine_rails(const RailGroup& group, RailProbes& probes) {
    std::vector<const NetworkDevice*> devices;
    std::vector<Transports> rails;
    for (RailProbe& probe : probes) {
      devices.push_back(&devices_[get_device_index(group[probe.index])]);
      rails.push_back(std::move(probe.transports));
    }
    const bool is_verbose = context_.settings.log_level > 0;
    if (rails.size() == 1) {
      if (is_verbose) log_info("rank {} uses {}", bootstrap_.rank, devices.front()->description);
      return std::move(rails.front());
    }
    const auto assignments = assign_rails(allgather_localities(devices), rails.size());
    auto probe = probes.begin();
    for (std::size_t rail = 0; is_verbose && rail < rails.size(); ++rail, ++probe) {
      std::vector<unsigned> pids;
      for (const auto& transport : rails[rail]) {
        if (assignments[transport->pid].rails[0] == rail) pids.push_back(transport->pid);
      }
      log_info("rank {} uses {}; rail {}{}", bootstrap_.rank, devices[rail]->description,
               probe->index, pids.empty() ? "" : ", primary for " + format_processes(pids));
    }
    return MultirailTransport::combine_rails(bootstrap_, std::move(rails), assignments);
  }

  const EngineContext& context_;
  const NetworkDriver& driver_;
  Bootstrap& bootstrap_;
  std::vector<NetworkDevice> devices_;
  /// The distinct ones.
  std::vector<RankDevices> lists_;
  /// These two are by rank.
  std::vector<Pid> list_indices_;
  std::vector<Pid> hosts_;
  /// By host.
  std::vector<Pid> first_ranks_;
  std::size_t max_rail_count_ = SIZE_MAX;
  unsigned request_count_ = 0;
};

}  // namespace

Transports connect_rails(const EngineContext& context, const NetworkDriver& driver) {
  return RailSetup(context, driver).connect_best_group();
}

}  // namespace lpf
