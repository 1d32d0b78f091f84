#include "psched/commands/common/status_json.h"

#include "psched/commands/common/gpu_table.h"
#include "psched/commands/common/json.h"
#include "psched/commands/common/snapshot_queries.h"
#include "psched/commands/common/times.h"
#include "psched/protocol/task_names.h"

namespace psched::commands {
namespace {

Json drain_json(const gang::Drain& drain) {
  return {{"by", drain.by}, {"reason", drain.reason}, {"when", iso_time(drain.when)}};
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
          {"outside_load", node.outside_load},
          {"drain", or_null(node.drain, drain_json)}};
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

Json treatment_json(const gang::Treatment& treatment) {
  return {{"mode", mode_of(treatment)},
          {"decided_by", name_of(treatment.decided_by)},
          {"share", or_null(treatment.share)},
          {"pool", array_of(treatment.pool)}};
}

Json task_of_json(const gang::TaskOf& task) {
  return {{"job", number(task.job)}, {"index", or_null(task.index)}};
}

Json app_json(const gang::Snapshot& snapshot, const gang::AppStatus& app) {
  const auto date = [&](Time when) { return iso_time(snapshot.wall_time(when)); };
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
          {"charge_mb", app.charge.bytes / kMiB},
          {"charged_by", name_of(app.charge.source)},
          {"local_share", or_null(app.local_share)},
          {"migrations", app.migrations},
          {"move", or_null(app.move, move_json)},
          {"treatment", or_null(app.treatment, treatment_json)},
          {"time_left_s", or_null(time_left(app), to_seconds)},
          {"estimated_start", or_null(app.estimate.start, date)},
          {"estimated_finish", or_null(app.estimate.finish, date)},
          {"task", or_null(app.task, task_of_json)},
          {"gpus_wanted", app.gpus_wanted},
          {"gpus", app.gpus}};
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

Json users_json(const gang::Snapshot& snapshot) {
  std::map<UserId, unsigned> cpus = launched_cpus(snapshot);
  return array_of(snapshot.users, [&](const gang::UserStatus& user) -> Json {
    return {{"uid", user.uid},
            {"user", user.user},
            {"weight", user.weight},
            {"share", or_null(user.share)},
            {"launched_cpus", cpus[user.uid]},
            {"past_use_s", user.past_use_seconds},
            {"past_use_factor", user.past_use_factor},
            {"cpu_time_s", user.cpu_seconds},
            {"outside_cpu_time_s", user.outside_seconds},
            {"gpu_time_s", user.gpu_seconds}};
  });
}

Json outside_json(const gang::OutsideProcess& process) {
  return {{"pid", process.pid},
          {"uid", process.uid},
          {"user", process.user},
          {"command", process.command},
          {"load", process.load},
          {"controlled", process.controlled},
          {"apid", process.apid ? Json(number(*process.apid)) : Json()}};
}

Json gpu_json(const gang::Snapshot& snapshot, const gang::GpuStatus& gpu) {
  const auto megabytes = [](Bytes size) { return size / kMiB; };
  const auto date = [&](Time when) { return iso_time(snapshot.wall_time(when)); };
  const auto holder_json = [&](const gang::GpuHolder& holder) -> Json {
    return {{"apid", number(holder.apid)},
            {"user", holder.user},
            {"part_mb", holder.part > 0 ? Json(holder.part / kMiB) : Json()},
            {"memory_used_mb", or_null(holder.memory_used, megabytes)},
            {"idle_since", or_null(holder.idle_since, date)},
            {"parking", name_of(holder.parking)}};
  };
  const auto outsider_json = [&](const gang::GpuOutsider& process) -> Json {
    return {{"pid", process.pid},
            {"user", process.user},
            {"command", process.command},
            {"memory_used_mb", or_null(process.memory_used, megabytes)}};
  };
  return {{"index", gpu.index},
          {"uuid", gpu.uuid},
          {"name", gpu.name},
          {"bus", gpu.bus},
          {"near_cpus", array_of(gpu.near)},
          {"state", state_word(gpu)},
          {"memory_mb", or_null(gpu.memory, megabytes)},
          {"memory_used_mb", or_null(gpu.memory_used, megabytes)},
          {"percent_busy", or_null(gpu.percent_busy)},
          {"drain", or_null(gpu.drain, drain_json)},
          {"holders", array_of(gpu.holders, holder_json)},
          {"outside", array_of(gpu.outsiders, outsider_json)}};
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

Json exit_status_json(protocol::TaskState state, int status) {
  return has_ended(state) ? Json(status) : Json();
}

Json task_json(const protocol::JobStatus& job, const protocol::TaskStatus& task) {
  return {{"index", job.options.array.empty() ? Json() : Json(task.index)},
          {"id", number(task.id)},
          {"state", name_of(task.state)},
          {"runs", task.runs},
          {"apid", task.apid ? Json(number(*task.apid)) : Json()},
          {"started", or_null(task.started, iso_time)},
          {"ended", or_null(task.ended, iso_time)},
          {"status", exit_status_json(task.state, task.status)},
          {"ending", task.ending},
          {"held", task.held},
          {"out_of_memory", task.out_of_memory},
          {"peak_memory_mb", task.use.peak_memory / kMiB}};
}

Json dependency_json(const protocol::Dependency& dependency) {
  return {{"after", name_of(dependency.after)}, {"job", protocol::format_task_ref(dependency.of)}};
}

Json job_json(const protocol::JobStatus& job) {
  Json counts = Json::object();
  for (const std::string_view state : names_of(job.state)) counts[std::string(state)] = 0;
  for (const auto& [state, count] : job.counts) counts[std::string(name_of(state))] = count;
  const auto detail = [&](const char* key) {
    const auto found = job.details.find(key);
    return found == job.details.end() || found->second.empty() ? Json() : Json(found->second);
  };
  return {{"id", number(job.id)},
          {"name", job.options.name},
          {"user", job.user},
          {"uid", job.uid},
          {"command", job.command},
          {"state", name_of(job.state)},
          {"held", job.options.held},
          {"waits_for", name_of(job.waits_for)},
          {"reason", job.reason},
          {"status", exit_status_json(job.state, job.status)},
          {"ending", job.ending},
          {"array", job.options.array.empty() ? Json() : Json(job.options.array)},
          {"counts", counts},
          {"dependencies", array_of(job.options.dependencies, dependency_json)},
          {"begin", or_null(job.options.begin, iso_time)},
          {"retries", job.options.retries},
          {"pes", job.pes},
          {"cpus", job.cpus},
          {"memory_mb", job.memory / kMiB},
          {"peak_memory_mb", job.peak_memory / kMiB},
          {"time_limit_s", or_null(job.time_limit, to_seconds)},
          {"submitted", iso_time(job.submitted)},
          {"started", or_null(job.started, iso_time)},
          {"ended", or_null(job.ended, iso_time)},
          {"directory", detail("directory")},
          {"output", detail("output")},
          {"error", detail("error")},
          {"tasks", array_of(job.tasks, [&](const auto& task) { return task_json(job, task); })}};
}

}  // namespace

std::string jobs_json_array(const Jobs& jobs) { return dumped(array_of(jobs, job_json)); }

std::string jobs_json(const Jobs& jobs) {
  return dumped({{"schema", kJsonSchema}, {"jobs", array_of(jobs, job_json)}}) + '\n';
}

std::string status_json(const gang::Snapshot& snapshot, bool stale, const JobListing& listing) {
  const auto app = [&](const gang::AppStatus& status) { return app_json(snapshot, status); };
  const auto gpu = [&](const gang::GpuStatus& status) { return gpu_json(snapshot, status); };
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
                 {"up_since", iso_time(snapshot.wall_time(snapshot.up_since))},
                 {"taken", iso_time(snapshot.taken_wall)},
                 {"slice_ms", snapshot.slice / std::chrono::milliseconds(1)},
                 {"slice_is_tuned", snapshot.slice_is_tuned},
                 {"last_apid", number(snapshot.last_apid)},
                 {"reservations", array_of(snapshot.reservations, reservation_json)},
                 {"bookings", array_of(snapshot.bookings, booking_json)},
                 {"counters", counters_json(snapshot.counters)},
                 {"users", users_json(snapshot)},
                 {"outside", array_of(snapshot.outside, outside_json)},
                 {"gpus", array_of(snapshot.gpus, gpu)},
                 {"jobs", listing.trouble.empty() ? array_of(listing.jobs, job_json) : Json()}}) +
         '\n';
}

}  // namespace psched::commands
