#include "contenders.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "engines/registry.hpp"
#include "support/topology.hpp"

namespace bench {
namespace {

std::vector<Contender> list_contenders() {
  constexpr std::string_view no_mpi = LPF_HAVE_MPI ? "" : "LPF was built without MPI";
  constexpr std::string_view no_shmem = BENCH_HAVE_SHMEM ? "" : "this build's MPI has no OpenSHMEM";
  // Debian turns off the only one-sided component of Open MPI 4 that works over TCP. It has a low
  // priority, so allowing it changes nothing within a host.
  const std::string windows_over_tcp = "OMPI_MCA_osc=^ucx";
  // With its memory hooks on, Debian's Open MPI 4.1 crashes in shmem_finalize.
  const std::string no_memory_hooks = "OMPI_MCA_memory=^patcher";

  std::vector<Contender> contenders{{"floor", Role::floor, "cells-floor", "", false, ""}};
  for (const auto& engine : lpf::engines) {
    const bool lacks_device = engine.requires_rdma_device && !lpf::has_rdma_device();
    const std::string_view skip_reason = lacks_device ? "this host has no RDMA device" : "";
    contenders.push_back({std::string(engine.name), Role::engine, "cells-lpf", engine.name,
                          engine.uses_mpi, engine.is_built ? skip_reason : engine.install_hint});
  }
  contenders.push_back(
      {"hybrid-N1", Role::engine, "cells-lpf", "hybrid", false, no_mpi, {}, {"-N", "1"}});
  contenders.push_back({"pthread-alloc", Role::engine, "cells-lpf-alloc", "pthread", false, ""});
  contenders.push_back({"hybrid-alloc", Role::engine, "cells-lpf-alloc", "hybrid", true, no_mpi});
  contenders.insert(
      contenders.end(),
      {{"fence-user", Role::peer, "cells-fence-user", "mpimsg", true, no_mpi, {windows_over_tcp}},
       {"fence-alloc", Role::peer, "cells-fence-alloc", "mpimsg", true, no_mpi, {windows_over_tcp}},
       {"packed", Role::peer, "cells-packed", "mpimsg", true, no_mpi},
       {"shmem", Role::peer, "cells-shmem", "mpimsg", false, no_shmem, {no_memory_hooks}}});
  contenders.push_back({"mpi", Role::collective, "cells-collectives-mpi", "mpimsg", true, no_mpi});
  for (const std::string_view engine : library_engines) {
    const bool uses_mpi = lpf::find_engine(engine)->uses_mpi;
    const auto add_contender = [&](std::string_view library, Role role, std::string_view program) {
      contenders.push_back({fmt::format("{}@{}", library, engine), role, program, engine, uses_mpi,
                            uses_mpi ? no_mpi : ""});
    };
    add_contender("bsp", Role::library, "cells-bsp");
    add_contender("hp", Role::library, "cells-bsp-hp");
    add_contender("send", Role::library, "cells-bsp-send");
    add_contender("debug", Role::library, "cells-debug");
    add_contender("cpp", Role::library, "cells-cpp");
    add_contender("trace", Role::library, "cells-lpf");
    contenders.back().options = {"-profile=/dev/null", "-trace", "/dev/null"};
    add_contender("coll", Role::collective, "cells-collectives-lpf");
  }
  contenders.push_back({"persistent", Role::plan, "cells-persistent", "mpimsg", true, no_mpi});
  for (std::size_t index = 1; index <= lpf::engines.size(); ++index) {
    const Contender engine = contenders[index];
    const auto add_contender = [&](std::string_view variant, std::string_view program) {
      contenders.push_back({fmt::format("{}@{}", variant, engine.name), Role::plan, program,
                            engine.engine, engine.spans_hosts, engine.skip_reason});
    };
    add_contender("plan", "cells-plan");
    add_contender("plan-alloc", "cells-plan-alloc");
    add_contender("capture", "cells-capture");
  }
  return contenders;
}

}  // namespace

std::vector<const Contender*> expand_contenders(const std::string& name) {
  static const std::vector<Contender> contenders = list_contenders();
  constexpr std::array plan_group{"persistent",      "pthread",      "plan@pthread",
                                  "capture@pthread", "hybrid-alloc", "plan-alloc@hybrid",
                                  "mpimsg",          "plan@mpimsg",  "ofi",
                                  "plan@ofi"};
  std::vector<const Contender*> matches;
  for (const Contender& contender : contenders) {
    const Role role = contender.role;
    const bool has_libraries = std::ranges::count(library_engines, contender.name) > 0;
    if (name == contender.name || (name == "all" && role <= Role::peer) ||
        (name == "lpf" && role == Role::engine) || (name == "peers" && role == Role::peer) ||
        (name == "libraries" && (role == Role::library || has_libraries)) ||
        (name == "plans" && std::ranges::count(plan_group, contender.name) > 0) ||
        (name == "collectives" && role == Role::collective)) {
      matches.push_back(&contender);
    }
  }
  if (matches.empty()) {
    throw std::runtime_error(fmt::format("unknown contender '{}'; --help lists them", name));
  }
  return matches;
}

std::string format_contender_names() {
  std::string names;
  for (const Contender* contender : expand_contenders("all")) {
    names += fmt::format("{}{}", names.empty() ? "" : ", ", contender->name);
  }
  return names;
}

std::vector<const Contender*> filter_runnable(std::vector<const Contender*> contenders,
                                              const std::string& hosts) {
  std::erase_if(contenders, [&](const Contender* contender) {
    const std::string_view reason = !hosts.empty() && !contender->spans_hosts
                                        ? "it is timed within one host only"
                                        : contender->skip_reason;
    if (!reason.empty()) fmt::print("Skipped {}: {}\n", contender->name, reason);
    return !reason.empty();
  });
  if (contenders.empty()) throw std::runtime_error("none of the contenders can run");
  return contenders;
}

}  // namespace bench
