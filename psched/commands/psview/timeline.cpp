#include "psched/commands/psview/timeline.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "config/spelling.h"
#include "config/text.h"
#include "psched/commands/common/escaping.h"
#include "psched/commands/common/table.h"
#include "psched/commands/common/times.h"
#include "psched/commands/psview/axis.h"

namespace psched::commands {
namespace {

// After Paul Tol's qualitative colour schemes.
constexpr std::array kFills{"#4477aa", "#ee6677", "#228833", "#ccbb44", "#66ccee", "#aa3377",
                            "#ee7733", "#332288", "#44aa99", "#882255", "#999933", "#cc99bb"};

// In pixels.
constexpr double kPageWidth = 900;
constexpr double kPlotLeft = 116;
constexpr double kPlotWidth = 760;
constexpr double kPlotTop = 40;
constexpr double kTextHeight = 14;
constexpr double kLetterWidth = 7;
constexpr double kNodeGap = 5;

constexpr std::size_t kLongestTooltip = 200;
constexpr std::size_t kLegendColumns = 4;
constexpr std::size_t kLegendEntries = 23;

// A picture that would be larger with a shape for each slice is drawn on a grid instead, whose
// size does not depend on the number of slices.
constexpr Bytes kMostInDetail = 8 * kMiB;
constexpr auto kGridColumns = static_cast<std::size_t>(kPlotWidth);
constexpr std::size_t kGridRows = 512;
constexpr unsigned kMostArrowsOnGrid = 2000;

std::string dates_of(WallTime start, WallTime end) {
  const std::string first = local_time(start, "%F");
  return (first == local_time(end, "%F") ? "" : first + " to ") + local_time(end, "%F %Z");
}

struct Stripe {
  double top = 0;
  double bottom = 0;
  double middle() const { return (top + bottom) / 2; }
};

class Picture {
 public:
  Picture(const protocol::Trace& trace, const std::vector<gang::NodeStatus>& nodes)
      : trace_(trace), start_(trace.spans.empty() ? trace.now : trace.spans.front().start) {
    for (const protocol::Span& span : trace.spans) {
      length_ = std::max(length_, span.end - start_);
      fills_.try_emplace(span.apid, kFills.at(fills_.size() % kFills.size()));
    }
    rows(nodes);
    axis();
    const std::size_t without_spans = body_.size();
    slices();
    moves();
    if (too_large()) {
      body_.resize(without_spans);
      on_grid_ = true;
      grid();
      moves();
    }
    legend();
  }

  std::string svg() const {
    return fmt::format(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1:.0f}" )"
                       R"(viewBox="0 0 {0} {1:.0f}" font-family="sans-serif" font-size="12">
<defs><marker id="head" viewBox="0 0 6 6" refX="5" refY="3" markerWidth="5" markerHeight="5" )"
                       R"(orient="auto"><path d="M0 0L6 3L0 6z"/></marker></defs>
<rect width="100%" height="100%" fill="white"/>
<text x="{2}" y="24" font-size="15" font-weight="bold">{3}</text>
{4}</svg>
)",
                       kPageWidth, bottom_, kPlotLeft, title(), body_);
  }

 private:
  std::string title() const {
    if (trace_.spans.empty()) return "No application ran in this time";
    const auto moves =
        std::ranges::count(trace_.spans, protocol::SpanKind::move, &protocol::Span::kind);
    return fmt::format("{}, {} and {}{}", counted(fills_.size(), "application"),
                       counted(trace_.spans.size() - moves, "slice"), counted(moves, "move"),
                       on_grid_ ? "; for detail, shorten --last" : "");
  }

  bool too_large() const { return !on_grid_ && body_.size() > kMostInDetail; }

  double x_of(Time when) const {
    return kPlotLeft + to_seconds(when - start_) / to_seconds(length_) * kPlotWidth;
  }

  void text(double x, double y, std::string_view anchor, std::string_view words) {
    body_ += fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y + 4,
                         anchor, markup_text(words)) += '\n';
  }

  void box(double x, double width, Stripe stripe, std::string_view fill,
           std::string_view rest = "/>") {
    body_ +=
        fmt::format(R"(<rect x="{:.2f}" y="{:.2f}" width="{:.2f}" height="{:.2f}" fill="{}"{})", x,
                    stripe.top, width, stripe.bottom - stripe.top, fill, rest) += '\n';
  }

  void rows(const std::vector<gang::NodeStatus>& nodes) {
    double cpus = 0;
    for (const gang::NodeStatus& node : nodes) cpus += static_cast<double>(node.cpus.size());
    const double height = std::clamp(520 / std::max(cpus, 1.0), 0.25, 30.0);
    const double gap = nodes.size() <= 32 ? kNodeGap : 0;
    double labelled = 0;
    for (const gang::NodeStatus& node : nodes) {
      if (node.cpus.empty()) continue;
      const double top = bottom_;
      for (const Cpu cpu : node.cpus) {
        const Stripe row{bottom_, bottom_ + height};
        rows_.resize(std::max<std::size_t>(rows_.size(), cpu + 1));
        rows_[cpu] = row;
        if (height >= kTextHeight)
          text(kPlotLeft - 6, row.middle(), "end", fmt::format("CPU {}", cpu));
        bottom_ = row.bottom;
      }
      const Stripe whole{top, bottom_};
      box(kPlotLeft, kPlotWidth, whole, "#eeeeee");
      if (whole.middle() >= labelled + kTextHeight) {
        labelled = whole.middle();
        text(8, labelled, "start", fmt::format("node {}", node.nid));
      }
      plot_bottom_ = bottom_;
      bottom_ += gap;
    }
  }

  void axis() {
    const WallTime start = trace_.now_on_wall - (trace_.now - start_);
    text(kPlotLeft + kPlotWidth, kPlotTop - 20, "end", dates_of(start, start + length_));
    for (const Tick& tick : clock_ticks(start, length_)) {
      const double x = x_of(start_ + tick.offset);
      const double half_label = kLetterWidth * static_cast<double>(tick.label.size()) / 2;
      box(x - 0.5, 1, {bottom_, bottom_ + 5}, "black");
      text(std::min(x, kPageWidth - half_label), bottom_ + kTextHeight, "middle", tick.label);
    }
    bottom_ += 2.5 * kTextHeight;
  }

  // The rows of these CPUs, with neighbours joined.
  std::vector<Stripe> stripes(const CpuSet& cpus) const {
    std::vector<Stripe> in_order;
    for (const Cpu cpu : cpus) {
      if (cpu < rows_.size() && rows_[cpu].bottom > 0) in_order.push_back(rows_[cpu]);
    }
    std::ranges::sort(in_order, {}, &Stripe::top);
    std::vector<Stripe> stripes;
    for (const auto& [top, bottom] : in_order) {
      if (stripes.empty() || stripes.back().bottom < top) stripes.push_back({top});
      stripes.back().bottom = bottom;
    }
    return stripes;
  }

  // "7 ocean (ann)". A long command gives way to the user.
  std::string name(Apid apid, std::size_t width) const {
    const auto command = trace_.commands.find(apid);
    const auto user = trace_.users.find(apid);
    const std::string whose =
        user == trace_.users.end() ? "" : " (" + clipped(printable(user->second), width / 2) + ")";
    const std::string what =
        fmt::format("{} {}", apid, command == trace_.commands.end() ? "" : command->second);
    return clipped(printable(what), width - width_of(whose)) + whose;
  }

  void draw(const protocol::Span& span, std::string_view style) {
    if (on_grid_ || too_large()) return;
    const std::string rest = fmt::format("{}><title>{}: {} of {}, CPUs {}</title></rect>", style,
                                         markup_text(name(span.apid, kLongestTooltip)),
                                         name_of(span.kind), format_duration(span.end - span.start),
                                         clipped(format_ids(span.cpus), kLongestTooltip));
    const double width = std::max(x_of(span.end) - x_of(span.start), 0.5);
    for (const Stripe stripe : stripes(span.cpus)) {
      if (too_large()) return;
      box(x_of(span.start), width, stripe, fills_.at(span.apid), rest);
    }
  }

  void slices() {
    for (const protocol::Span& span : trace_.spans) {
      if (span.kind == protocol::SpanKind::slice) draw(span, "");
    }
  }

  // A cell takes the colour of the slice at its middle, or else of any that touches it.
  std::vector<const char*> grid_cells(double row_height) const {
    std::vector<const char*> cells(kGridRows * kGridColumns);
    for (const protocol::Span& span : trace_.spans) {
      if (span.kind != protocol::SpanKind::slice) continue;
      const char* fill = fills_.at(span.apid);
      const double left = std::max(x_of(span.start) - kPlotLeft, 0.0);
      const double right = std::max(x_of(span.end) - kPlotLeft, 0.0);
      const std::size_t last = std::min(static_cast<std::size_t>(right), kGridColumns - 1);
      std::size_t row = 0;
      for (const Stripe stripe : stripes(span.cpus)) {
        row = std::max(row, static_cast<std::size_t>((stripe.top - kPlotTop) / row_height));
        const auto end =
            static_cast<std::size_t>(std::ceil((stripe.bottom - kPlotTop) / row_height));
        for (; row < std::min(end, kGridRows); ++row) {
          for (auto column = static_cast<std::size_t>(left); column <= last; ++column) {
            const double middle = static_cast<double>(column) + 0.5;
            const char*& cell = cells[row * kGridColumns + column];
            if (cell == nullptr || (left <= middle && middle < right)) cell = fill;
          }
        }
      }
    }
    return cells;
  }

  // One path for each colour, with a rectangle for each run of its cells in a row.
  void grid() {
    const double row_height = (plot_bottom_ - kPlotTop) / kGridRows;
    const std::vector<const char*> cells = grid_cells(row_height);
    std::map<std::string_view, std::string> paths;
    for (std::size_t at = 0; at < cells.size();) {
      const std::size_t first = at++;
      while (at % kGridColumns != 0 && cells[at] == cells[first]) ++at;
      if (cells[first] == nullptr) continue;
      paths[cells[first]] += fmt::format("M{0} {1}h{2}v1h-{2}z", first % kGridColumns,
                                         first / kGridColumns, at - first);
    }
    for (const auto& [fill, path] : paths) {
      body_ += fmt::format(R"svg(<path transform="translate({} {}) scale(1 {:g})" fill="{}" )svg"
                           R"svg(shape-rendering="crispEdges" d="{}"/>)svg",
                           kPlotLeft, kPlotTop, row_height, fill, path) += '\n';
    }
  }

  // Over the slices, since other gangs run during a move: an outline, and an arrow from the CPUs
  // that the application last had.
  void moves() {
    std::map<Apid, const CpuSet*> last;
    unsigned arrows = 0;
    for (const protocol::Span& span : trace_.spans) {
      if (too_large() || (on_grid_ && arrows == kMostArrowsOnGrid)) return;
      const CpuSet* before = std::exchange(last[span.apid], &span.cpus);
      if (span.kind != protocol::SpanKind::move) continue;
      draw(span, R"( fill-opacity="0.4" stroke="black" stroke-dasharray="3 2")");
      if (before == nullptr) continue;
      const std::vector<Stripe> from = stripes(*before - span.cpus);
      const std::vector<Stripe> to = stripes(span.cpus - *before);
      if (from.empty() || to.empty()) continue;
      arrow(x_of(span.start), from.front().middle(), x_of(span.end), to.front().middle());
      ++arrows;
    }
  }

  void arrow(double from_x, double from_y, double to_x, double to_y) {
    body_ += fmt::format(R"svg(<path d="M{:.1f} {:.1f}L{:.1f} {:.1f}" stroke="black" )svg"
                         R"svg(stroke-width="2" marker-end="url(#head)"/>)svg",
                         from_x, from_y, to_x, to_y) += '\n';
  }

  void legend() {
    std::size_t at = 0;
    const auto next_spot = [&] {
      const auto column = static_cast<double>(at++ % kLegendColumns);
      if (column == 0) bottom_ += 1.4 * kTextHeight;
      return std::pair(kPlotLeft + column * kPlotWidth / kLegendColumns, bottom_ - kTextHeight);
    };
    for (const auto& [apid, fill] : fills_) {
      const auto [x, y] = next_spot();
      if (at > kLegendEntries) {
        text(x, y, "start", fmt::format("and {} more", fills_.size() - kLegendEntries));
        break;
      }
      box(x, 12, {y - 6, y + 6}, fill);
      text(x + 18, y, "start", name(apid, 24));
    }
    if (std::ranges::count(trace_.spans, protocol::SpanKind::move, &protocol::Span::kind) != 0) {
      const auto [x, y] = next_spot();
      arrow(x - 4, y, x + 13, y);
      text(x + 18, y, "start", "move");
    }
  }

  const protocol::Trace& trace_;
  Time start_;
  Duration length_ = std::chrono::milliseconds(1);
  std::map<Apid, const char*> fills_;
  std::vector<Stripe> rows_;  // By CPU.
  bool on_grid_ = false;
  double plot_bottom_ = kPlotTop;
  double bottom_ = kPlotTop;  // Of what has been laid out so far.
  std::string body_;
};

}  // namespace

protocol::Trace last_of(protocol::Trace trace, Duration back) {
  const Time start = trace.now - back;
  std::erase_if(trace.spans, [start](const protocol::Span& span) { return span.end < start; });
  for (protocol::Span& span : trace.spans) {
    if (span.start < start) span = {span.kind, span.apid, span.cpus, start, span.end};
  }
  return trace;
}

std::string timeline_svg(const protocol::Trace& trace, const std::vector<gang::NodeStatus>& nodes) {
  return Picture(trace, nodes).svg();
}

}  // namespace psched::commands
