#pragma once

#include "core/context.hpp"
#include "cost/cost_model.hpp"
#include "support/settings.hpp"

namespace lpf::profile {

/// Logs, once per stall, a process that makes no progress for `timeout_seconds`.
void subscribe_watchdog(Context& context, double timeout_seconds);

/// Records every superstep; the profile is written when the program exits. `model` must outlive
/// `context`.
void subscribe_profiler(Context& context, const CostModel& model, bool needs_events);

/// Those that the settings enable. The watchdog is first, so it also covers the profiler's gathers.
inline void subscribe_observers(Context& context, const Settings& settings,
                                const CostModel& model) {
  if (settings.watchdog_seconds > 0) subscribe_watchdog(context, settings.watchdog_seconds);
  if (settings.profile_paths.is_enabled())
    subscribe_profiler(context, model, settings.profile_paths.needs_events());
}

}  // namespace lpf::profile
