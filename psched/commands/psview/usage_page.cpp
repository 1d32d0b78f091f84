#include "psched/commands/psview/usage_page.h"

#include "psched/commands/common/escaping.h"
#include "psched/commands/psview/usage_charts.h"
#include "psched/commands/psview/usage_text.h"

namespace psched::commands {
namespace {

// The layers' colours are after Paul Tol's bright scheme, as the timeline's are.
constexpr std::string_view kPageHead = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>psched usage</title>
<style>
:root { --page: #f4f5f7; --card: #fff; --ink: #1c2330; --soft: #5c6675; --rule: #e2e5ea; }
@media (prefers-color-scheme: dark) {
  :root { --page: #14171c; --card: #1e232b; --ink: #e6e9ee; --soft: #9aa4b2; --rule: #333a45; }
}
body { max-width: 1020px; margin: 0 auto; padding: 28px 16px; background: var(--page);
  color: var(--ink); font: 15px/1.45 system-ui, sans-serif; }
h1 { margin: 0; font-size: 26px; }
h2 { margin: 0 0 10px; font-size: 18px; }
p, dt, figcaption, thead { color: var(--soft); }
p { margin: 4px 0 18px; }
section, dl div { background: var(--card); border: 1px solid var(--rule); border-radius: 8px; }
section { margin: 16px 0; padding: 18px 22px; overflow-x: auto; }
dl { display: flex; flex-wrap: wrap; gap: 12px; margin: 0; }
dl div { flex: 1 0 130px; padding: 12px 16px; }
dt, figcaption, footer { font-size: 13px; }
dd { margin: 0; font-size: 24px; font-weight: 600; }
figure { margin: 0 0 14px; }
figcaption { display: flex; flex-wrap: wrap; gap: 2px 16px; margin-bottom: 8px; }
figcaption b { margin-right: auto; font-weight: 600; }
i { display: inline-block; width: 10px; height: 10px; margin-right: 6px; background: var(--fill); }
svg { display: block; width: 100%; font-size: 12.5px; }
text { fill: var(--soft); }
rect { fill: var(--fill); }
.rule { --fill: var(--rule); } .reserved, .s7 { --fill: #b4bcc8; }
.used, .s0 { --fill: #4477aa; } .outside { --fill: #ee7733; }
.s1 { --fill: #66ccee; } .s2 { --fill: #228833; } .s3 { --fill: #ccbb44; }
.s4 { --fill: #ee6677; } .s5 { --fill: #aa3377; } .s6 { --fill: #44aa99; }
table { width: 100%; border-collapse: collapse; font-size: 14px;
  font-variant-numeric: tabular-nums; }
th, td { padding: 5px 8px; border-top: 1px solid var(--rule); text-align: right;
  white-space: nowrap; }
th { border-top: 0; font-weight: 600; }
tr :first-child { text-align: left; white-space: normal; overflow-wrap: anywhere; min-width: 6em; }
tbody tr:last-child { font-weight: 600; }
</style>
</head>
<body>
<h1>psched usage</h1>
)";

constexpr std::string_view kPageNotes = R"(<footer><p>Used, Reserved and Outside are CPU hours: what
applications used, what was set aside for them, and what processes took without aprun. Share is the
part of everyone's used and outside hours. Apps, waits and slowdown are of the applications that
ended. Slowdown is the time from posting to the end over the time in slices, which counts as 10
seconds at least. Peak memory is that of the largest application. Times are local.</p></footer>
)";

std::string html_row(const Lines& cells, std::string_view tag) {
  std::string html = "<tr>";
  for (const std::string& cell : cells)
    html += fmt::format("<{0}>{1}</{0}>", tag, markup_text(cell));
  return html + "</tr>\n";
}

std::string html_section(const UsageData& data, const Breakdown& by, const std::string& chart) {
  const UsageCells cells = usage_cells(data, by);
  Lines headings;
  for (const Column& column : cells.columns) headings.push_back(column.heading);
  std::string html =
      fmt::format("<section>\n<h2>By {}</h2>\n{}<table>\n<thead>{}</thead>\n<tbody>\n",
                  by.names().front(), chart, html_row(headings, "th"));
  for (const Lines& row : cells.rows) html += html_row(row, "td");
  return html + "</tbody>\n</table>\n</section>\n";
}

std::string html_totals(const UsageData& data) {
  const protocol::UsageRow total = total_of(data.rows);
  const auto tile = [](std::string_view name, const std::string& value) {
    return fmt::format("<div><dt>{}</dt><dd>{}</dd></div>\n", name, value);
  };
  const auto hours = [](double seconds) { return seconds > 0 ? cpu_hours(seconds, seconds) : "0"; };
  return "<dl>\n" + tile("CPU hours used", hours(total.used_seconds)) +
         tile("CPU hours reserved", hours(total.reserved_seconds)) +
         tile("CPU hours outside", hours(total.outside_seconds)) +
         (total.gpu_seconds > 0 ? tile("GPU hours", hours(total.gpu_seconds)) : "") +
         tile("Applications", std::to_string(total.ended)) +
         tile("Mean wait", wait_cell(mean_wait_seconds(total))) + "</dl>\n";
}

std::string html_report(const UsageData& data, Period period) {
  const Breakdown users{.user = true};
  const Breakdown groups{.group = true};
  return fmt::format("<p>{}</p>\n", markup_text(usage_caption(data))) + html_totals(data) +
         html_section(data, users, usage_bars(data, users)) +
         html_section(data, groups, usage_bars(data, groups)) +
         html_section(data, {.period = period}, usage_columns(data)) + std::string(kPageNotes);
}

}  // namespace

std::string usage_page(const UsageData& data, Period period) {
  return fmt::format(
      "{}{}</body>\n</html>\n", kPageHead,
      data.rows.empty() ? "<p>No use is on record</p>\n" : html_report(data, period));
}

}  // namespace psched::commands
