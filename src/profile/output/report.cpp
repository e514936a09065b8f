// The report: one page of HTML and SVG, without scripts.

#include <algorithm>
#include <cmath>

#include "profile/output/summary.hpp"

namespace lpf::profile {
namespace {

constexpr std::string_view page_header = R"(<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><title>LPF report</title>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.4 system-ui, sans-serif; color: #222; max-width: 1100px; margin: 2em auto; padding: 0 1em }
h2 { margin: 1.6em 0 .2em } p { margin: .2em 0 .8em; color: #555 }
table { border-collapse: collapse; width: 100% }
th, td { text-align: right; padding: .25em .6em; border-bottom: 1px solid #ddd; white-space: nowrap }
th:last-child, td:last-child { text-align: left; white-space: normal; overflow-wrap: anywhere }
svg { display: block; max-width: 100% } text { font-size: 12px; fill: #444 }
b { display: inline-block; width: .8em; height: .8em; margin: 0 .3em 0 .8em }
.compute { fill: #9ecae1; background: #9ecae1 } .wait { fill: #e6550d; background: #e6550d }
.transfer { fill: #31548c; background: #31548c } .predicted { fill: #aaa; background: #aaa }
</style>
<h1>LPF report</h1>
)";

/// Beyond this, adjacent tracks share a row or a column.
constexpr std::size_t max_row_count = 128;
constexpr std::size_t time_bin_count = 500;
constexpr double margin = 50;

std::string escape_html(std::string_view text) {
  std::string escaped;
  for (const char character : text) {
    escaped += std::string_view("<>&\"'").find(character) == std::string_view::npos
                   ? std::string(1, character)
                   : fmt::format("&#{};", +character);
  }
  return escaped;
}

std::string format_rectangle(double x, double y, double width, double height,
                             std::string_view attributes, const std::string& tooltip) {
  return fmt::format(
      R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" {}><title>{}</title></rect>)"
      "\n",
      x, y, width, height, attributes, escape_html(tooltip));
}

std::string format_label(double x, double y, const char* anchor, const std::string& text) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)"
                     "\n",
                     x, y, anchor, escape_html(text));
}

std::string open_svg(double width, double height) {
  return fmt::format(
      R"(<svg width="{0:.0f}" viewBox="0 0 {0:.0f} {1:.0f}" shape-rendering="crispEdges">)", width,
      height);
}

/// The tracks along one axis of a chart.
struct Axis {
  Axis(const Summary& profile_summary, double length, double max_row_size)
      : summary(profile_summary),
        tracks_per_row((summary.tracks.size() + max_row_count - 1) / max_row_count),
        row_count((summary.tracks.size() + tracks_per_row - 1) / tracks_per_row),
        row_size(std::min(max_row_size, length / static_cast<double>(row_count))) {}

  [[nodiscard]] std::size_t get_row(Track track) const {
    return summary.get_track_index(track) / tracks_per_row;
  }
  [[nodiscard]] double get_position(std::size_t row) const {
    return static_cast<double>(row) * row_size;
  }
  [[nodiscard]] std::string get_name(std::size_t row) const {
    return format_track(summary.tracks[row * tracks_per_row]) + (tracks_per_row > 1 ? "+" : "");
  }
  [[nodiscard]] bool has_label(std::size_t row) const {
    return row % static_cast<std::size_t>(std::ceil(26 / row_size)) == 0;
  }

  const Summary& summary;
  std::size_t tracks_per_row;
  std::size_t row_count;
  double row_size;
};

void write_sites(std::ostream& out, const Summary& summary) {
  out << "<h2>Where the time goes</h2><p>A row for each call site. Figures are sums over "
         "its supersteps, and times are means over the processes.</p>\n<table>";
  const char* tag = "th";
  for (const auto& cells : format_table(summary)) {
    out << "<tr>";
    for (const std::string& text : cells)
      out << fmt::format("<{0}>{1}</{0}>", tag, escape_html(text));
    out << "</tr>\n";
    tag = "td";
  }
  out << "</table>\n";
}

void write_timeline(std::ostream& out, const Summary& summary) {
  constexpr double bin_width = 2;
  const Axis axis(summary, 640, 36);
  const double bin_duration = static_cast<double>(summary.end - summary.start + 1) / time_bin_count;
  // By row and time bin, the fraction spent in each phase.
  std::vector<std::array<double, 3>> fractions(axis.row_count * time_bin_count);
  for (const Event& event : summary.events) {
    std::size_t phase_index = 0;
    for (const Phase& phase : get_phases(event)) {
      const double first = static_cast<double>(phase.start - summary.start) / bin_duration;
      const double last = static_cast<double>(phase.end - summary.start) / bin_duration;
      for (auto i = static_cast<std::size_t>(first); static_cast<double>(i) < last; ++i) {
        const auto left = static_cast<double>(i);
        fractions[axis.get_row(event.track) * time_bin_count + i][phase_index] +=
            (std::min(last, left + 1) - std::max(first, left)) /
            static_cast<double>(axis.tracks_per_row);
      }
      ++phase_index;
    }
  }
  out << R"(<h2>Timeline</h2><p>A row for each process, with the share of each time interval:<b class="compute"></b>compute)"
         R"(<b class="wait"></b>wait<b class="transfer"></b>transfer)"
      << (summary.data.dropped_event_count > 0 ? ". The middle of this long run was not kept." : "")
      << "</p>\n"
      << open_svg(margin + bin_width * time_bin_count + 30, axis.get_position(axis.row_count) + 24);
  for (std::size_t row = 0; row < axis.row_count; ++row) {
    if (axis.has_label(row))
      out << format_label(margin - 6, axis.get_position(row) + std::max(axis.row_size / 2 + 3, 9.0),
                          "end", axis.get_name(row));
    // A stacked area chart, drawn from the largest sum to the smallest.
    for (std::size_t phase_index = 3; phase_index-- > 0;) {
      out << fmt::format(R"(<path class="{}" d="M{} {:.1f})", get_phases({})[phase_index].name,
                         margin, axis.get_position(row));
      for (std::size_t i = 0; i < time_bin_count; ++i) {
        const auto& bin = fractions[row * time_bin_count + i];
        const double depth =
            std::min(1.0, bin[0] + (phase_index > 0 ? bin[1] : 0) + (phase_index > 1 ? bin[2] : 0));
        out << fmt::format("V{:.1f}h{}", axis.get_position(row) + depth * axis.row_size * 0.88,
                           bin_width);
      }
      out << fmt::format("V{:.1f}z\"/>\n", axis.get_position(row));
    }
  }
  for (std::size_t i = 0; i <= time_bin_count; i += time_bin_count / 5) {
    const auto bin = static_cast<double>(i);
    out << format_label(margin + bin_width * bin, axis.get_position(axis.row_count) + 16, "middle",
                        format_seconds(bin * bin_duration * 1e-9));
  }
  out << "</svg>\n";
}

void write_traffic(std::ostream& out, const Summary& summary) {
  const Axis axis(summary, 512, 64);
  std::map<std::pair<std::size_t, std::size_t>, double> cells;
  double max_bytes = 0;
  for (const auto& [pair, bytes] : summary.data.traffic) {
    max_bytes =
        std::max(max_bytes, cells[{axis.get_row(pair.first), axis.get_row(pair.second)}] += bytes);
  }
  const double side = axis.get_position(axis.row_count);
  out << "<h2>Traffic</h2><p>Bytes from the process of each row to that of each column. The "
         "darkest cell has "
      << format_bytes(max_bytes) << "; white has none.</p>\n"
      << open_svg(margin + side + 20, side + 22)
      << format_rectangle(margin, 20, side, side, R"(fill="white" stroke="#ccc")", "none");
  for (std::size_t row = 0; row < axis.row_count; ++row) {
    if (!axis.has_label(row)) continue;
    out << format_label(margin - 6, 24 + axis.get_position(row) + axis.row_size / 2, "end",
                        axis.get_name(row))
        << format_label(margin + axis.get_position(row) + axis.row_size / 2, 14, "middle",
                        axis.get_name(row));
  }
  for (const auto& [cell, bytes] : cells) {
    out << format_rectangle(
        margin + axis.get_position(cell.second), 20 + axis.get_position(cell.first), axis.row_size,
        axis.row_size,
        fmt::format(R"(class="transfer" opacity="{:.2f}")", 0.08 + 0.92 * bytes / max_bytes),
        fmt::format("{} to {}: {}", axis.get_name(cell.first), axis.get_name(cell.second),
                    format_bytes(bytes)));
  }
  out << "</svg>\n";
}

void write_costs(std::ostream& out, const Summary& summary) {
  constexpr double length = 300;
  out << R"(<h2>Measured against predicted</h2><p>Each pair of bars has its own scale:<b class="transfer"></b>transfer)"
         R"(<b class="predicted"></b>hg + l</p>)"
         "\n<table><tr><th>measured</th><th>predicted</th><th>ratio</th><th></th>"
         "<th>site</th></tr>";
  for (const auto& [location, totals, slowest] : summary.rows) {
    const double scale = length / std::max({totals.transfer, totals.predicted, 1e-12});
    out << fmt::format("<tr><td>{}</td><td>{}</td><td>{}</td><td>", format_seconds(totals.transfer),
                       format_seconds(totals.predicted),
                       totals.predicted > 0
                           ? fmt::format("{:.2f}", totals.transfer / totals.predicted)
                           : "-")
        << open_svg(length, 20)
        << format_rectangle(0, 0, totals.transfer * scale, 9, R"(class="transfer")", "measured")
        << format_rectangle(0, 11, totals.predicted * scale, 9, R"(class="predicted")", "predicted")
        << "</svg></td><td>" << escape_html(location.to_string()) << "</td></tr>\n";
  }
  out << "</table>\n";
}

}  // namespace

void write_report(std::ostream& out, const Summary& summary) {
  out << page_header;
  write_sites(out, summary);
  if (!summary.events.empty()) {
    write_timeline(out, summary);
    write_traffic(out, summary);
    write_costs(out, summary);
  }
  out << "</html>\n";
}

}  // namespace lpf::profile
