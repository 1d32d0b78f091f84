#include "psched/commands/psview/usage_charts.h"

#include <algorithm>
#include <array>
#include <map>

#include "config/text.h"
#include "psched/commands/common/escaping.h"
#include "psched/commands/psview/axis.h"
#include "psched/commands/psview/usage_text.h"

namespace psched::commands {
namespace {

constexpr double kChartWidth = 960;
constexpr std::size_t kMostBars = 15;
constexpr std::size_t kNamedInColumns = 7;  // The style sheet has one colour more, for the others.

// CPU seconds to pixels, with ticks at round numbers of hours.
class HourScale {
 public:
  HourScale(double most_seconds, double pixels)
      : most_hours_(std::max(most_seconds, 1.0) / 3600), pixels_(pixels) {}

  double operator()(double seconds) const { return seconds / 3600 / most_hours_ * pixels_; }

  void each_tick(const auto& draw) const {
    const double step = tick_step(most_hours_);
    for (int tick = 0; tick * step <= most_hours_; ++tick) {
      draw((*this)(tick * step * 3600), fmt::format("{:.10g}", tick * step));
    }
  }

 private:
  double most_hours_;
  double pixels_;
};

struct Box {
  double x = 0;
  double y = 0;
  double width = 0;
  double height = 0;
};

class Chart {
 public:
  void text(double x, double y, std::string_view anchor, std::string_view words) {
    body_ += fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y + 4,
                         anchor, markup_text(words)) += '\n';
  }

  void box(Box box, std::string_view style, std::string_view tooltip = "") {
    if (box.width <= 0 || box.height <= 0) return;
    body_ += fmt::format(
        R"(<rect class="{}" x="{:.2f}" y="{:.2f}" width="{:.2f}" height="{:.2f}">{}</rect>)", style,
        box.x, box.y, box.width, box.height,
        tooltip.empty() ? "" : "<title>" + markup_text(tooltip) + "</title>") += '\n';
  }

  void key(std::string_view style, std::string_view name) {
    legend_ += fmt::format(R"(<span><i class="{}"></i>{}</span>)", style, markup_text(name));
  }

  std::string html(std::string_view caption, double height) const {
    return fmt::format(R"(<figure><figcaption><b>{}</b>{}</figcaption>
<svg viewBox="0 0 {} {:.0f}" role="img">
{}</svg></figure>
)",
                       caption, legend_, kChartWidth, height, body_);
  }

 private:
  std::string body_;
  std::string legend_;
};

std::string hours_tooltip(std::string_view what, double seconds) {
  return fmt::format("{}: {} CPU hours", what, cpu_hours(seconds, seconds));
}

struct Stacks {
  Lines layers;
  std::vector<std::array<double, kNamedInColumns + 1>> seconds;  // By period, and then by layer.
  double highest = 0;
};

Stacks stacks_of(const UsageData& data) {
  Stacks stacks;
  std::map<std::string, std::size_t> layer_of;
  for (const protocol::UsageRow& row : folded(data.rows, {.user = true})) {
    const std::size_t rank = layer_of.size();
    layer_of[row.user] = std::min(rank, kNamedInColumns);
    if (rank < kNamedInColumns) stacks.layers.push_back(clipped(printable(row.user), 24));
    if (rank == kNamedInColumns) stacks.layers.emplace_back("all others");
  }
  stacks.seconds.resize(data.periods.names.size());
  std::vector<double> heights(stacks.seconds.size());
  for (const protocol::UsageRow& row : data.rows) {
    stacks.seconds.at(row.period).at(layer_of.at(row.user)) += all_seconds(row);
    heights[row.period] += all_seconds(row);
    stacks.highest = std::max(stacks.highest, heights[row.period]);
  }
  return stacks;
}

}  // namespace

std::string usage_bars(const UsageData& data, const Breakdown& by) {
  constexpr double kLeft = 150;
  constexpr double kPitch = 30;
  std::vector<protocol::UsageRow> rows = folded(data.rows, by);
  const bool cut = rows.size() > kMostBars;
  if (cut) rows.resize(kMostBars);
  double most = 0;
  for (const auto& row : rows) most = std::max({most, all_seconds(row), row.reserved_seconds});
  const HourScale scale(most, kChartWidth - kLeft - 60);
  const double bottom = kPitch * static_cast<double>(rows.size());

  Chart chart;
  scale.each_tick([&](double x, const std::string& label) {
    chart.box({kLeft + x - 0.5, 0, 1, bottom}, "rule");
    chart.text(kLeft + x, bottom + 12, "middle", label);
  });
  double y = 4;
  for (const protocol::UsageRow& row : rows) {
    const double used = scale(row.used_seconds);
    chart.text(kLeft - 10, y + 9, "end", clipped(printable(by.user ? row.user : row.group), 18));
    chart.box({kLeft, y, used, 15}, "used", hours_tooltip("used", row.used_seconds));
    chart.box({kLeft + used, y, scale(row.outside_seconds), 15}, "outside",
              hours_tooltip("outside psched", row.outside_seconds));
    chart.box({kLeft, y + 16, scale(row.reserved_seconds), 5}, "reserved",
              hours_tooltip("reserved", row.reserved_seconds));
    chart.text(kLeft + scale(all_seconds(row)) + 6, y + 7, "start",
               fmt::format("{:.1f}%", 100 * data.share_of(row)));
    y += kPitch;
  }
  chart.key("used", "used");
  chart.key("outside", "outside psched");
  chart.key("reserved", "reserved");
  return chart.html(cut ? fmt::format("CPU hours of the first {}", kMostBars) : "CPU hours",
                    bottom + 24);
}

std::string usage_columns(const UsageData& data) {
  constexpr double kLeft = 64;
  constexpr double kBottom = 250;
  constexpr double kWidth = kChartWidth - kLeft - 36;
  constexpr std::size_t kMostLabels = 10;
  const Stacks stacks = stacks_of(data);
  const HourScale scale(stacks.highest, kBottom - 10);
  const Lines& names = data.periods.names;
  const double pitch = kWidth / static_cast<double>(names.size());
  const double width = std::min(0.8 * pitch, 72.0);

  Chart chart;
  scale.each_tick([&](double height, const std::string& label) {
    chart.box({kLeft, kBottom - height - 0.5, kWidth, 1}, "rule");
    chart.text(kLeft - 8, kBottom - height, "end", label);
  });
  for (std::size_t period = 0; period < names.size(); ++period) {
    const double middle = kLeft + (static_cast<double>(period) + 0.5) * pitch;
    if (period % ((names.size() - 1) / kMostLabels + 1) == 0) {
      chart.text(middle, kBottom + 14, "middle", names[period]);
    }
    double top = kBottom;
    for (std::size_t layer = 0; layer < stacks.layers.size(); ++layer) {
      const double seconds = stacks.seconds[period].at(layer);
      top -= scale(seconds);
      chart.box({middle - width / 2, top, width, scale(seconds)}, fmt::format("s{}", layer),
                hours_tooltip(names[period] + ", " + stacks.layers[layer], seconds));
    }
  }
  for (std::size_t layer = 0; layer < stacks.layers.size(); ++layer) {
    chart.key(fmt::format("s{}", layer), stacks.layers[layer]);
  }
  return chart.html("CPU hours, used and outside", kBottom + 26);
}

}  // namespace psched::commands
