// The mpirma engine: one-sided MPI, as far as a probe shows that it has asynchronous progress.
//
// Some MPIs execute a put or a get only when its target next calls MPI. A sync would then spin
// inside MPI, or even wait for the peer's next computation, so on those we use sends and receives.

#include <chrono>
#include <functional>
#include <utility>

#include "engines/mpimsg/mpimsg_transport.hpp"
#include "engines/mpirma/mpirma_transport.hpp"
#include "support/error.hpp"

namespace lpf::mpi {
namespace {

/// Enough round trips that a target cannot serve them all while it leaves the barrier.
constexpr std::uint64_t probe_write_count = 8;
constexpr std::chrono::milliseconds probe_timeout{50};
constexpr std::chrono::microseconds probe_interval{50};

constexpr unsigned max_ranks_per_cpu = 4;

/// Collective. Half of the processes stay out of MPI, while each of the others does `access` to one
/// of them and then writes its producer index. Local and remote pairs may have different
/// transports.
bool probe_async_progress(Bootstrap& bootstrap, RingWindow& rings,
                          const std::function<void(Pid target)>& access) {
  const Pid pid = bootstrap.rank;
  for (const Pid distance : {Pid{1}, bootstrap.rank_count / 2}) {
    bool has_arrived = true;
    if (pid / distance % 2 == 1) {
      // A Backoff would poll MPI.
      const auto deadline = Clock::now() + probe_timeout;
      do {
        std::this_thread::sleep_for(probe_interval);
        has_arrived = rings.peek_producer_index(pid - distance) == probe_write_count;
      } while (!has_arrived && Clock::now() < deadline);
    } else if (pid + distance < bootstrap.rank_count) {
      for (std::uint64_t count = 1; count <= probe_write_count; ++count) {
        access(pid + distance);
        rings.publish_producer_index(pid + distance, count);
      }
    }
    rings.reset_indices(bootstrap);
    if (!bootstrap.allreduce_and(has_arrived)) return false;
  }
  return true;
}

bool probe_ring_writes(Bootstrap& bootstrap, RingWindow& rings) {
  const std::byte sample{};
  return probe_async_progress(bootstrap, rings, [&](Pid target) {
    rings.write_ring(target, 0, {&sample, 1});
  });
}

bool probe_transfers(Bootstrap& bootstrap, RingWindow& rings, DynamicWindow& window) {
  std::byte exposed{};
  std::byte local{};
  const auto memory = window.register_memory({{&exposed, 1}, true, nullptr});
  const std::vector<RemoteDescriptor> descriptors =
      allgather_values(bootstrap, window.get_remote_descriptor(*memory, {&exposed, 1}));
  return std::ranges::all_of(descriptors, &RemoteDescriptor::is_rma_accessible) &&
         probe_async_progress(bootstrap, rings, [&](Pid target) {
           for (const Direction direction : {Direction::inbound, Direction::outbound}) {
             window.start_rma(target, direction,
                              {nullptr, &local, 1, nullptr, descriptors[target]});
             window.flush();
           }
         });
}

/// Open MPI names a window's file by a number that disjoint communicators have in common. Two
/// groups that create their windows at once then crash, or share one.
bool may_windows_collide([[maybe_unused]] const Bootstrap& bootstrap) {
#ifdef OPEN_MPI
  return bootstrap.rank_count != get_size(MPI_COMM_WORLD);
#else
  return false;
#endif
}

std::unique_ptr<Transport> create_transport(const EngineContext& context) {
  Bootstrap& bootstrap = context.bootstrap;
  const JobLayout& layout = context.layout;
  const auto communicator = create_communicator(context);
  const auto log_choice = [&](std::string_view choice) {
    if (context.settings.log_level > 0 && bootstrap.rank == 0) log_info("mpirma: {}", choice);
  };
  const auto fall_back = [&](const char* reason) {
    log_choice(fmt::format("two-sided, since {}", reason));
    return std::make_unique<MpimsgTransport>(context, communicator, 0);
  };
  if (!bootstrap.allreduce_and(!may_windows_collide(bootstrap)))
    return fall_back("the windows of two groups in one job may collide");
  // MPI's atomic calls take a lock, whose holder would often be without a CPU.
  if (!bootstrap.allreduce_and(layout.local_rank_count <=
                               max_ranks_per_cpu * layout.local_cpu_count))
    return fall_back("there are far more processes than CPUs");
  auto rings = bootstrap.rank_count > 1 ? RingWindow::create(context, communicator->get_handle())
                                        : std::nullopt;
  if (!rings) return fall_back("there is no window");
  if (!probe_ring_writes(bootstrap, *rings)) {
    rings->free();
    return fall_back("this MPI's puts wait for their target to call MPI");
  }

  std::unique_ptr<DynamicWindow> dynamic_window;
  if (const auto window = Window::create_dynamic(bootstrap, communicator->get_handle())) {
    dynamic_window = std::make_unique<DynamicWindow>(*window);
    if (!probe_transfers(bootstrap, *rings, *dynamic_window))
      std::exchange(dynamic_window, nullptr)->free();
  }
  log_choice(dynamic_window ? "one-sided" : "one-sided, but two-sided for large messages");
  return std::make_unique<MpirmaTransport>(context, communicator, *rings,
                                           std::move(dynamic_window));
}

}  // namespace
}  // namespace lpf::mpi

void lpf_create_transports(const lpf::EngineContext& context, lpf::Transports& transports) {
  transports.push_back(lpf::mpi::create_transport(context));
}
