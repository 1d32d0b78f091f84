#include "psched/daemon/slicing/slice_log.h"

#include <algorithm>

namespace psched::daemon {
namespace {

constexpr std::size_t kSwitchesKept = 1000;
constexpr std::size_t kFewestSpansKept = 2048;
constexpr std::size_t kSpansKeptPerGang = 32;

Duration percentile(std::vector<Duration>& times, std::size_t percent) {
  const auto nth = times.begin() + static_cast<std::ptrdiff_t>(times.size() * percent / 100);
  std::nth_element(times.begin(), nth, times.end());
  return *nth;
}

}  // namespace

void SliceLog::describe(Apid apid, const std::string& command, const std::string& user,
                        const CpuSet& cpus, Time now) {
  Current& current = current_[apid];
  const bool was_running = current.running;
  finish(current, now);
  current = {{{.apid = apid, .cpus = cpus, .start = now}, command, user}, was_running};
}

void SliceLog::forget(Apid apid, Time now) {
  if (auto node = current_.extract(apid)) finish(node.mapped(), now);
}

void SliceLog::add(const Slicer::Report& report) {
  std::map<Time, Duration> took;
  for (const Slicer::Handover& handover : report.handovers) {
    took[handover.when] = handover.took;
    switch_times_.push_back(handover.took);
    if (switch_times_.size() > kSwitchesKept) switch_times_.pop_front();
  }
  for (const Slicer::Turn& turn : report.turns) {
    const auto found = current_.find(turn.apid);
    if (found == current_.end()) continue;
    Current& current = found->second;
    finish(current, turn.when);
    current.running = turn.thawed;
    current.line.span.start = turn.when;
    const auto handover = took.find(turn.when);
    current.line.span.switch_took =
        handover == took.end() ? std::nullopt : std::optional(handover->second);
  }

  counters_.switches += report.handovers.size();
  counters_.missed_freezes += report.missed_deadline.size();
  if (report.handovers.empty()) return;
  std::vector<Duration> times(switch_times_.begin(), switch_times_.end());
  counters_.switch_median = percentile(times, 50);
  counters_.switch_p99 = percentile(times, 99);
}

void SliceLog::add_move(Apid apid, const CpuSet& to, Time start, Time end) {
  const auto found = current_.find(apid);
  if (found == current_.end()) return;
  keep({{protocol::SpanKind::move, apid, to, start, end},
        found->second.line.command,
        found->second.line.user});
}

protocol::Trace SliceLog::trace(Duration back, Time now) const {
  protocol::Trace trace{.now = now};
  const auto include = [&](const Line& line, Time end) {
    if (end < now - back) return;
    trace.spans.emplace_back(line.span).end = end;
    trace.commands.emplace(line.span.apid, line.command);
    trace.users.emplace(line.span.apid, line.user);
  };
  for (const Line& line : past_) include(line, line.span.end);
  for (const auto& [apid, current] : current_) {
    if (current.running) include(current.line, now);
  }
  std::ranges::stable_sort(trace.spans, {}, &protocol::Span::start);
  return trace;
}

void SliceLog::finish(Current& current, Time when) {
  if (!std::exchange(current.running, false)) return;
  current.line.span.end = std::max(when, current.line.span.start);
  keep(current.line);
}

void SliceLog::keep(Line line) {
  past_.push_back(std::move(line));
  while (past_.size() > kFewestSpansKept + kSpansKeptPerGang * current_.size()) past_.pop_front();
}

}  // namespace psched::daemon
