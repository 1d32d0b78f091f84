#include "psched/commands/psview/trace_json.h"

#include <map>

#include "config/spelling.h"
#include "psched/commands/common/json.h"

namespace psched::commands {
namespace {

// The format has only processes and threads; ours are groups of tracks, and tracks. Viewers treat
// zero specially, so both count from one.
struct Track {
  std::uint64_t group = 0;
  std::uint64_t id = 0;
};
constexpr std::uint64_t kApplicationsGroup = 1;

Json naming(const char* what, Track track, const std::string& name) {
  return {{"ph", "M"},
          {"name", what},
          {"pid", track.group},
          {"tid", track.id},
          {"args", {{"name", name}}}};
}

std::string user_in(const protocol::Trace& trace, Apid apid) {
  const auto found = trace.users.find(apid);
  return found == trace.users.end() ? "" : found->second;
}

Json span_event(const protocol::Trace& trace, const protocol::Span& span, Track track,
                const std::string& name) {
  const Time origin = trace.spans.front().start;
  Json args = {{"apid", number(span.apid)}, {"cpus", format_ids(span.cpus)}};
  if (const std::string user = user_in(trace, span.apid); !user.empty()) args["user"] = user;
  if (span.switch_took) args["switch_us"] = span.switch_took->count();
  return {{"ph", "X"},
          {"name", name},
          {"cat", name_of(span.kind)},
          {"pid", track.group},
          {"tid", track.id},
          {"ts", (span.start - origin).count()},
          {"dur", (span.end - span.start).count()},
          {"args", std::move(args)}};
}

// Each CPU of each slice gets an event, and each event lists all the slice's CPUs.
bool has_room_for_cpu_tracks(const protocol::Trace& trace) {
  constexpr Bytes kEventWithoutCpus = 160;
  Bytes size = 0;
  for (const protocol::Span& span : trace.spans) {
    size += span.cpus.size() *
            (kEventWithoutCpus + user_in(trace, span.apid).size() + format_ids(span.cpus).size());
  }
  return size <= 64 * kMiB;
}

}  // namespace

std::string trace_json(const protocol::Trace& trace, const std::vector<gang::NodeStatus>& nodes) {
  const bool with_cpus = has_room_for_cpu_tracks(trace);
  std::string text =
      R"({"displayTimeUnit":"ms","traceEvents":[)" +
      dumped(naming("process_name", {kApplicationsGroup},
                    with_cpus ? "applications" : "applications (for CPU tracks, shorten --last)"));
  const auto add = [&](const Json& event) { (text += ',') += dumped(event); };
  std::map<Cpu, Track> cpu_tracks;
  for (const gang::NodeStatus& node : nodes) {
    if (!with_cpus) break;
    const std::uint64_t group = kApplicationsGroup + 1 + node.nid;
    add(naming("process_name", {group}, fmt::format("node {}", node.nid)));
    for (const Cpu cpu : node.cpus) {
      const Track track = cpu_tracks[cpu] = {group, cpu + 1};
      add(naming("thread_name", track, fmt::format("CPU {}", cpu)));
    }
  }
  // Thread ids are unique over all groups, as they are in a real system.
  const auto app_track = [](Apid apid) {
    return Track{kApplicationsGroup, kMaxId + 1 + number(apid)};
  };
  std::map<Apid, std::string> names;
  for (const auto& [apid, command] : trace.commands) {
    names[apid] = fmt::format("{} (apid {})", command, apid);
    const std::string user = user_in(trace, apid);
    add(naming("thread_name", app_track(apid), names[apid] + (user.empty() ? "" : " of " + user)));
  }
  for (const protocol::Span& span : trace.spans) {
    const bool is_move = span.kind == protocol::SpanKind::move;
    const std::string name = is_move ? "move to CPUs " + format_ids(span.cpus) : names[span.apid];
    add(span_event(trace, span, app_track(span.apid), name));
    if (is_move || !with_cpus) continue;  // During a move, other gangs have the CPUs.
    for (const Cpu cpu : span.cpus) {
      const auto track = cpu_tracks.find(cpu);
      if (track != cpu_tracks.end()) add(span_event(trace, span, track->second, name));
    }
  }
  text += "]}\n";
  return text;
}

}  // namespace psched::commands
