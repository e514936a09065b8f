// The profile as JSON, and the trace in Chrome's trace-event format.

#include <cmath>
#include <nlohmann/json.hpp>

#include "profile/output/summary.hpp"

namespace lpf::profile {
namespace {

using Json = nlohmann::ordered_json;

/// Replaces invalid UTF-8, which a file name may contain.
std::string format_json(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

void write_json(std::ostream& out, const Summary& summary) {
  Json json{{"sites", Json::array()}, {"traffic", Json::array()}};
  const auto to_integer = [](double number) { return std::llround(number); };
  for (const auto& [location, totals, slowest] : summary.rows) {
    json["sites"].push_back({{"function", location.function},
                             {"file", location.file.empty() ? Json() : Json(location.file)},
                             {"line", location.file.empty() ? Json() : Json(location.line)},
                             {"supersteps", to_integer(totals.superstep_count)},
                             {"messages", to_integer(totals.message_count)},
                             {"h_bytes", to_integer(totals.h)},
                             {"compute_seconds", totals.compute},
                             {"wait_seconds", totals.wait},
                             {"slowest", format_track(slowest)},
                             {"transfer_seconds", totals.transfer},
                             {"predicted_seconds", totals.predicted}});
  }
  for (const auto& [pair, bytes] : summary.data.traffic) {
    json["traffic"].push_back({{"from", format_track(pair.first)},
                               {"to", format_track(pair.second)},
                               {"bytes", to_integer(bytes)}});
  }
  out << format_json(json, 2) << '\n';
}

void write_trace(std::ostream& out, const Summary& summary) {
  out << R"({"otherData":{"supersteps_left_out":)" << summary.data.dropped_event_count
      << R"(},"traceEvents":[)" << '\n'
      << R"({"name":"process_name","ph":"M","pid":1,"args":{"name":"LPF"}})";
  for (std::size_t i = 0; i < summary.tracks.size(); ++i) {
    const Json name{{"name", "process " + format_track(summary.tracks[i])}};
    out << ",\n"
        << format_json(
               {{"name", "thread_name"}, {"ph", "M"}, {"pid", 1}, {"tid", i + 1}, {"args", name}});
  }
  std::vector<std::string> quoted_sites;
  quoted_sites.reserve(summary.site_names.size());
  for (const std::string& name : summary.site_names) quoted_sites.push_back(format_json(name));
  const auto format_microseconds = [](Nanoseconds time) {
    return fmt::format("{}.{:03}", time / 1000, time % 1000);
  };
  for (const Event& event : summary.events) {
    for (const auto& [name, start, end] : get_phases(event)) {
      if (start == end) continue;
      out << fmt::format(
          ",\n"
          R"({{"name":"{}","ph":"X","pid":1,"tid":{},"ts":{},"dur":{},"args":{{"site":{},"h":{}}}}})",
          name, summary.get_track_index(event.track) + 1,
          format_microseconds(start - summary.start), format_microseconds(end - start),
          quoted_sites[event.site_index], event.h);
    }
  }
  out << "\n]}\n";
}

}  // namespace lpf::profile
