#include "psched/commands/json_views.h"

#include <functional>
#include <nlohmann/json.hpp>

#include "config/spelling.h"
#include "psched/commands/facts.h"
#include "psched/commands/moments.h"

namespace psched::commands {
namespace {

using Json = nlohmann::ordered_json;

std::string dumped(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

template <class Range, class Convert = std::identity>
Json array_of(const Range& range, Convert convert = {}) {
  Json array = Json::array();
  for (const auto& item : range) array.push_back(convert(item));
  return array;
}

template <class T, class Convert = std::identity>
Json or_null(const std::optional<T>& value, Convert convert = {}) {
  return value ? Json(convert(*value)) : Json();
}

Json node_json(const gang::NodeStatus& node) {
  return {{"nid", node.nid},
          {"cpus", node.cpus},
          {"memory_mb", node.memory / kMiB},
          {"state", name_of(node.attributes.state)},
          {"name", node_name(node)},
          {"numa", array_of(node.numa)},
          {"cores", node.cores},
          {"clock_mhz", node.clock_mhz},
          {"memory_charged_mb", node.memory_charged / kMiB},
          {"memory_reserved_mb", node.memory_reserved / kMiB},
          {"role", name_of(node.attributes.role)},
          {"labels", node.attributes.labels},
          {"partition", node.partition},
          {"outside_load", node.outside_load}};
}

Json pes_json(const gang::Places& places, const std::vector<int>& pids) {
  Json pes = Json::array();
  for (std::size_t pe = 0; pe < places.size(); ++pe) {
    pes.push_back({{"pe", pe},
                   {"pid", pe < pids.size() ? Json(pids[pe]) : Json()},
                   {"nid", places[pe].nid},
                   {"cpus", places[pe].cpus},
                   {"numa", places[pe].numa}});
  }
  return pes;
}

Json part_json(const gang::CommandStatus& command) {
  return {{"program", command.program},
          {"pes", command.pes},
          {"depth", command.depth},
          {"pes_per_node", command.pes_per_node},
          {"memory_per_pe_mb", command.memory_per_pe / kMiB}};
}

Json limit_json(const gang::LimitStatus& limit) {
  return {{"name", limit.name}, {"value", limit.value}, {"source", limit.source}};
}

Json move_json(const gang::MoveStatus& move) {
  return {{"from", array_of(move.from)},
          {"to", array_of(move.to)},
          {"moved_bytes", move.moved},
          {"total_bytes", move.total}};
}

Json app_json(const gang::Snapshot& snapshot, const gang::AppStatus& app) {
  const auto date = [&](Time moment) { return iso_time(wall_time(snapshot, moment)); };
  return {{"apid", number(app.apid)},
          {"user", app.user},
          {"command", command_of(app)},
          {"state", name_of(app.state)},
          {"reason", app.reason},
          {"domain", app.domain},
          {"pes", pes_json(app.places, app.pids)},
          {"uid", app.uid},
          {"job", app.job},
          {"session", app.session},
          {"resid", number(app.resid)},
          {"parts", array_of(app.commands, part_json)},
          {"limits", array_of(app.limits, limit_json)},
          {"partition", app.partition},
          {"priority", app.priority},
          {"prime", app.prime},
          {"posted", date(app.posted)},
          {"started", or_null(app.started, date)},
          {"in_slices_s", to_seconds(app.in_slices)},
          {"time_limit_s", or_null(app.time_limit, to_seconds)},
          {"resident_mb", app.resident / kMiB},
          {"local_share", or_null(app.local_share)},
          {"migrations", app.migrations},
          {"move", or_null(app.move, move_json)}};
}

Json reservation_json(const gang::Reservation& reservation) {
  return {{"resid", number(reservation.id)},
          {"apid", number(reservation.apid)},
          {"user", reservation.user},
          {"account", reservation.account},
          {"job", reservation.job},
          {"pes", pes_json(reservation.places, {})},
          {"confirmed", reservation.session.has_value()},
          {"session", or_null(reservation.session)},
          {"switched_out", reservation.switched_out},
          {"released", reservation.released},
          {"made", iso_time(reservation.made)},
          {"promised_until", or_null(reservation.promised_until, iso_time)}};
}

Json booking_json(const gang::Booking& booking) {
  return {{"resid", number(booking.id)},
          {"user", booking.user},
          {"nodes", array_of(booking.nodes)},
          {"start", iso_time(booking.start)},
          {"end", iso_time(booking.end)}};
}

Json counters_json(const gang::Counters& counters) {
  return {{"placed", counters.placed},
          {"exited", counters.exited},
          {"confirmed", counters.confirmed},
          {"migrations", counters.migrations},
          {"switches", counters.switches},
          {"missed_freezes", counters.missed_freezes},
          {"switch_median_us", counters.switch_median.count()},
          {"switch_p99_us", counters.switch_p99.count()}};
}

Json account_object(const protocol::Account& account) {
  return {{"apid", number(account.apid)},
          {"user", account.user},
          {"job", account.job},
          {"command", account.command},
          {"pes", account.pes},
          {"nodes", array_of(account.nodes)},
          {"cpus", array_of(account.cpus)},
          {"posted", iso_time(account.posted)},
          {"started", or_null(account.started, iso_time)},
          {"ended", iso_time(account.ended)},
          {"time_limit_s", or_null(account.time_limit, to_seconds)},
          {"in_slices_s", to_seconds(account.in_slices)},
          {"cpu_time_s", to_seconds(account.cpu_time)},
          {"peak_memory_bytes", account.peak_memory},
          {"migrations", account.migrations},
          {"status", or_null(account.status)},
          {"ending", account.ending}};
}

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

Json span_event(const protocol::Span& span, Track track, const std::string& name, Time origin) {
  Json args = {{"apid", number(span.apid)}, {"cpus", format_ids(span.cpus)}};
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
  constexpr Bytes kEventWithoutCpus = 150;
  Bytes size = 0;
  for (const protocol::Span& span : trace.spans) {
    size += span.cpus.size() * (kEventWithoutCpus + format_ids(span.cpus).size());
  }
  return size <= 64 * kMiB;
}

}  // namespace

std::string status_json(const gang::Snapshot& snapshot, bool stale) {
  const auto app = [&](const gang::AppStatus& status) { return app_json(snapshot, status); };
  return dumped({{"schema", kJsonSchema},
                 {"backend", snapshot.backend},
                 {"nodes", array_of(snapshot.nodes, node_json)},
                 {"posted", array_of(snapshot.posted, app)},
                 {"launched", array_of(snapshot.launched, app)},
                 {"parties", snapshot.parties},
                 {"stale", stale},
                 {"version", snapshot.version},
                 {"host", snapshot.host},
                 {"personal", snapshot.personal},
                 {"daemon_pid", snapshot.daemon_pid},
                 {"caveats", snapshot.caveats},
                 {"up_since", iso_time(wall_time(snapshot, snapshot.up_since))},
                 {"taken", iso_time(snapshot.taken_wall)},
                 {"slice_ms", snapshot.slice / std::chrono::milliseconds(1)},
                 {"last_apid", number(snapshot.last_apid)},
                 {"reservations", array_of(snapshot.reservations, reservation_json)},
                 {"bookings", array_of(snapshot.bookings, booking_json)},
                 {"counters", counters_json(snapshot.counters)}}) +
         '\n';
}

std::string account_json(const protocol::Account& account) {
  return dumped(account_object(account));
}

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
    add(naming("thread_name", app_track(apid), names[apid]));
  }
  for (const protocol::Span& span : trace.spans) {
    const Time origin = trace.spans.front().start;
    const bool is_move = span.kind == protocol::SpanKind::move;
    const std::string name = is_move ? "move to CPUs " + format_ids(span.cpus) : names[span.apid];
    add(span_event(span, app_track(span.apid), name, origin));
    if (is_move || !with_cpus) continue;  // During a move, other gangs have the CPUs.
    for (const Cpu cpu : span.cpus) {
      const auto track = cpu_tracks.find(cpu);
      if (track != cpu_tracks.end()) add(span_event(span, track->second, name, origin));
    }
  }
  text += "]}\n";
  return text;
}

}  // namespace psched::commands
