// A panel for the CPUs in use through time, and one for each breakdown of slowdown, on a log scale.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "config/text.h"
#include "psched/sim/experiment/report.h"

namespace psched::sim {
namespace {

// Okabe and Ito's, which readers with any common colour blindness can tell apart.
constexpr std::array kColours{"#e69f00", "#56b4e9", "#009e73", "#d55e00",
                              "#0072b2", "#cc79a7", "#f0e442", "#000000"};
constexpr double kChartWidth = 880;
constexpr double kPanelLeft = 70;
constexpr double kPanelWidth = 760;
constexpr double kPanelHeight = 200;
constexpr double kPanelPitch = 280;
constexpr double kLegendPitch = 18;
constexpr int kTimeBins = 60;

std::string xml_text(std::string_view raw) {
  std::string text;
  for (const char letter : printable(raw)) {
    text += letter == '<'   ? "&lt;"
            : letter == '>' ? "&gt;"
            : letter == '&' ? "&amp;"
                            : std::string(1, letter);
  }
  return text;
}

// The mean share of the CPUs in use in each of kTimeBins equal parts of `span` seconds.
std::vector<double> binned_use(const Run& run, double span) {
  std::vector<double> bins(kTimeBins);
  const std::vector<UseStep>& steps = run.outcome.use;
  for (std::size_t at = 0; at + 1 < steps.size(); ++at) {
    const double from = to_seconds(steps[at].from - steps.front().from) / span * kTimeBins;
    const double to = to_seconds(steps[at + 1].from - steps.front().from) / span * kTimeBins;
    for (auto bin = static_cast<int>(from); bin < kTimeBins && bin < to; ++bin) {
      const double overlap = std::min<double>(to, bin + 1) - std::max<double>(from, bin);
      bins[bin] += overlap * steps[at].busy_cpus / run.scenario.cpus;
    }
  }
  return bins;
}

class Chart {
 public:
  explicit Chart(const std::vector<Run>& runs) : runs_(runs) {}

  std::string draw() {
    use_panel();
    for (const Breakdown& breakdown : kBreakdowns) {
      top_ += kPanelPitch;
      slowdown_panel(breakdown);
    }
    top_ += kPanelHeight + 2 * kLegendPitch;
    legend();
    return fmt::format(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}' "
        "font-family='sans-serif' font-size='12'>\n<rect width='100%' height='100%' "
        "fill='white'/>\n{2}</svg>\n",
        kChartWidth, top_ + kLegendPitch, body_);
  }

 private:
  static const char* colour(std::size_t run) { return kColours.at(run % kColours.size()); }
  // Both take a part of the panel, from 0 to 1.
  static double x(double part) { return kPanelLeft + part * kPanelWidth; }
  double y(double part) const { return top_ + (1 - part) * kPanelHeight; }

  void label(double at_x, double at_y, std::string_view anchor, std::string_view text) {
    body_ += fmt::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}'>{}</text>\n", at_x, at_y,
                         anchor, xml_text(text));
  }
  void title(std::string_view text) {
    body_ += fmt::format("<text x='{}' y='{}' font-size='15' font-weight='bold'>{}</text>\n", x(0),
                         top_ - 14, text);
  }
  void grid_line(double part, std::string_view text) {
    body_ += fmt::format("<path d='M{} {:.1f}h{}' stroke='#ddd'/>\n", x(0), y(part), kPanelWidth);
    label(x(0) - 6, y(part) + 4, "end", text);
  }
  void box(double at_x, double at_y, double width, double height, std::size_t run) {
    body_ += fmt::format("<rect x='{:.1f}' y='{:.1f}' width='{:.1f}' height='{:.1f}' fill='{}'/>\n",
                         at_x, at_y, width, height, colour(run));
  }

  void use_panel() {
    title("Utilisation (simulated)");
    double span = 0;
    for (const Run& run : runs_) span = std::max(span, run.figures.makespan_s);
    const auto [unit, unit_name] = span > 4 * 86400  ? std::pair(86400, "days")
                                   : span > 4 * 3600 ? std::pair(3600, "h")
                                                     : std::pair(1, "s");
    for (int quarter = 0; quarter <= 4; ++quarter) {
      grid_line(quarter / 4.0, fmt::format("{}%", 25 * quarter));
      label(x(quarter / 4.0), y(0) + kLegendPitch, "middle",
            fmt::format("{:.1f} {}", span * quarter / 4 / unit, unit_name));
    }
    for (std::size_t run = 0; run < runs_.size(); ++run) {
      std::string points;
      double bin = 0.5;
      for (const double use : binned_use(runs_[run], span)) {
        points += fmt::format("{:.1f},{:.1f} ", x(bin++ / kTimeBins), y(use));
      }
      body_ += fmt::format("<polyline points='{}' fill='none' stroke='{}' stroke-width='2'/>\n",
                           points, colour(run));
    }
  }

  void slowdown_panel(const Breakdown& breakdown) {
    title(
        fmt::format("Bounded slowdown by {}: the mean, and marks at the 95th and 99th percentiles",
                    breakdown.title));
    const auto groups_of = [&](const Run& run) {
      const std::span groups = run.figures.*breakdown.groups;
      return groups.first(std::min(groups.size(), kMostGroupsShown));
    };
    double worst = 10;
    for (const Run& run : runs_) {
      for (const Slowdown& group : groups_of(run)) worst = std::max({worst, group.mean, group.p99});
    }
    const auto decades = static_cast<int>(std::ceil(std::log10(worst)));
    for (int decade = 0; decade <= decades; ++decade) {
      grid_line(static_cast<double>(decade) / decades, fmt::format("{:.0f}", std::pow(10, decade)));
    }
    const auto groups = groups_of(runs_.front());
    const double pitch = kPanelWidth / static_cast<double>(groups.size());
    const double width = pitch / static_cast<double>(runs_.size() + 1);
    for (std::size_t at = 0; at < groups.size(); ++at) {
      const double left = x(0) + pitch * static_cast<double>(at);
      label(left + pitch / 2, y(0) + kLegendPitch, "middle",
            fmt::format("{:.9} ({} jobs)", groups[at].name, groups[at].jobs));
      for (std::size_t run = 0; run < runs_.size() && groups[at].jobs > 0; ++run) {
        slowdown_bar(left + width * (static_cast<double>(run) + 0.5), width * 0.9, run,
                     groups_of(runs_[run])[at], decades);
      }
    }
  }

  void slowdown_bar(double left, double width, std::size_t run, const Slowdown& group,
                    int decades) {
    const auto height = [&](double slowdown) { return std::log10(slowdown) / decades; };
    box(left, y(height(group.mean)) - 1, width, height(group.mean) * kPanelHeight + 1, run);
    for (const double mark : {group.p95, group.p99}) {
      body_ += fmt::format("<path d='M{:.1f} {:.1f}h{:.1f}' stroke='#333'/>\n", left,
                           y(height(mark)), width);
    }
  }

  void legend() {
    for (std::size_t run = 0; run < runs_.size(); ++run) {
      top_ += kLegendPitch;
      box(x(0), top_ - 10, 12, 12, run);
      const Slowdown& all = runs_[run].figures.slowdown;
      label(x(0) + kLegendPitch, top_, "start",
            fmt::format("{}: slowdown {:.1f}; 95th percentile {:.1f}, 99th {:.1f}",
                        runs_[run].label(), all.mean, all.p95, all.p99));
    }
  }

  const std::vector<Run>& runs_;
  double top_ = 40;
  std::string body_;
};

}  // namespace

std::string report_svg(const std::vector<Run>& runs) { return Chart(runs).draw(); }

}  // namespace psched::sim
