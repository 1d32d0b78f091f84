#include "psched/daemon/handlers/applicants.h"

#include <algorithm>

#include "config/text.h"
#include "psched/allocations/sessions.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {
namespace {

constexpr std::size_t kLongestProgramName = 255;

}  // namespace

bool names_decide(const Settings& settings) {
  return !settings.limits_file.empty() ||
         std::ranges::any_of(settings.partitions,
                             [](const auto& partition) { return !partition.second.users.empty(); });
}

void Applicants::check_may_launch(const Peer& peer) const {
  if (deps_.setup.owner == 0 || peer.uid == deps_.setup.owner) return;
  throw Rejection(protocol::Cause::denied,
                  "the daemon in {} is user {}'s own, and cannot stop and start your processes; "
                  "unset PSCHED_DIR to get one of yours",
                  deps_.setup.directory.path(), deps_.setup.owner);
}

const gang::Reservation* Applicants::reservation_of(UserId uid, const Ancestry& ancestry,
                                                    const std::string& job) const {
  for (const auto& [id, reservation] : deps_.reservations) {
    if (!reservation.session || (reservation.uid != uid && reservation.uid != kUnknownUser))
      continue;
    if ((!job.empty() && reservation.job == job) ||
        std::ranges::count(ancestry, *reservation.session, &kernel::ProcessStat::session) > 0) {
      return &reservation;
    }
  }
  // It may have left the session and lost its parents. Anyone can copy a mark, hence the same user.
  std::optional<kernel::Mark> mark;
  for (const auto& [id, reservation] : deps_.reservations) {
    if (!reservation.session || reservation.uid != uid || ancestry.empty()) continue;
    if (!mark) mark = deps_.kernel.job_mark(ancestry[0].id.pid);
    if (mark->spoilt && job.empty()) allocations::refuse_spoilt_mark();
    if (mark->number != 0 && allocations::session_named_by(mark->number) == reservation.session) {
      return &reservation;
    }
  }
  return nullptr;
}

AppRecord Applicants::draft(const Client& client, const Ancestry& ancestry,
                            const protocol::Post& post) const {
  const Peer& peer = client.peer();
  // Under a number, it would escape the limits that its name has.
  if (names_decide(deps_.settings)) answered(client.user);
  if (ancestry.empty()) throw Error("the process that connected has ended");
  if (post.request.priority > 0)
    deps_.authority.require_administrator(peer, "give a priority above 0");
  if (post.checkpoint_every) {
    std::string obstacle = deps_.images.obstacle();
    if (post.request.least_pes > 0) obstacle = "a malleable application cannot be checkpointed";
    if (post.request.gpu_count() > 0) obstacle = "an application with GPUs cannot be checkpointed";
    if (!obstacle.empty()) throw Error("--checkpoint: {}", obstacle);
  }
  AppRecord record{.boot = deps_.kernel.boot_id(),
                   .posting = {.request = post.request,
                               .uid = peer.uid,
                               .user = client.user_name(),
                               .groups = client.user.value_or(DirectoryEntry{}).groups,
                               .posted = deps_.loop.now(),
                               .coupling = post.coupling,
                               .subject = post.subject},
                   .gid = peer.groups.at(0),
                   .session = ancestry[0].session,
                   .pins_itself = post.pins_itself,
                   .floats = post.floats,
                   .slurm_rules = post.slurm_rules,
                   .posted = deps_.loop.wall_now(),
                   .checkpoint = {.every = post.checkpoint_every}};
  gang::Posting& posting = record.posting;
  for (std::size_t part = 0; part < post.request.parts.size(); ++part) {
    const std::string name = part < post.programs.size() ? post.programs[part] : "?";
    record.programs.push_back(printable(name.substr(0, kLongestProgramName)));
  }
  if (!record.programs.empty()) posting.program = record.programs.front();

  allocations::Applicant applicant{.request = post.request,
                                   .uid = peer.uid,
                                   .user = posting.user,
                                   .groups = posting.groups,
                                   .ancestry = outside_applications(ancestry),
                                   .cpu_time = post.cpu_time,
                                   .core_size = post.core_size,
                                   .task = post.task};
  record.constraints = deps_.allocations.constraints(applicant);
  posting.spanning_job = record.constraints.spanning_job;
  if (!record.constraints.warning.empty()) log::warning("{}", record.constraints.warning);
  record.suspension.batch = deps_.suspensions.job_is_suspended(record.constraints.job);
  if (const auto* reservation =
          reservation_of(peer.uid, applicant.ancestry, record.constraints.job)) {
    if (reservation->released)
      throw Error("this job's reservation, {}, has been released", reservation->id);
    posting.reservation = reservation->id;
    record.suspension.batch = record.suspension.batch || reservation->switched_out;
  }
  posting.batch = !record.constraints.job.empty() || posting.reservation || post.task;

  // The cpuset of an application is not that of its job.
  const auto outer = deps_.apps.enclosing(ancestry);
  posting.confined =
      outer ? deps_.apps.find(*outer)->record.posting.confined : cpus_of_job(peer.pid);
  record.origin = origin_of(peer.pid, outer, post.task.has_value());
  if (post.request.strict_memory) keep_near_memory(posting, record.origin.numa);
  allocations::apply(record.constraints, posting);
  deps_.gpus.settle(record, post, outer ? deps_.apps.find(*outer) : nullptr);
  // What it keeps from others depends on its job, and counts against the same limits.
  applicant.cpus_held = deps_.scheduler.cpus_held(posting);
  if (applicant.cpus_held > 0) record.constraints = deps_.allocations.constraints(applicant);
  if (post.oversubscribe) share_cpus_if_short(posting);
  return record;
}

void Applicants::share_cpus_if_short(gang::Posting& posting) const {
  if (deps_.scheduler.assess(posting).fit != gang::Fit::never) return;
  // The CPUs of the widest PE that it could be given.
  CpuSet most;
  gang::Posting trial = posting;
  for (std::size_t low = 1, high = deps_.setup.hardware.cpus.size(); low <= high;) {
    const auto depth = static_cast<unsigned>((low + high) / 2);
    trial.request.parts = {{.depth = depth}};
    const gang::FitResult result = deps_.scheduler.assess(trial);
    if (result.fit == gang::Fit::never) {
      high = depth - 1;
    } else {
      low = depth + 1;
      most = gang::cpus_of(result.places);
    }
  }
  for (gang::Part& part : posting.request.parts) {
    if (part.pinned.empty() && !most.empty()) part.pinned = {most};
  }
}

kernel::Origin Applicants::origin_of(pid_t pid, std::optional<Apid> outer, bool is_task) const {
  // An application's cgroups only mirror those of its submitter, and go when it ends.
  if (outer) {
    const kernel::Origin& inherited = deps_.apps.find(*outer)->record.origin;
    if (!inherited.groups.empty() || !inherited.numa.empty()) return inherited;
  }
  kernel::Origin origin = deps_.kernel.origin_of(pid);
  if (is_task) origin.widen_to_step();
  return origin;
}

// Under -ss a PE's memory is on its own node, so it can run only where it may have some.
void Applicants::keep_near_memory(gang::Posting& posting, const NumaSet& allowed) const {
  if (allowed.empty() || deps_.setup.hardware.described) return;
  CpuSet near;
  for (const Hardware::Processor& cpu : deps_.setup.hardware.cpus) {
    if (allowed.contains(cpu.numa)) near.insert(cpu.id);
  }
  posting.confined = near & posting.confined.value_or(near);
}

// What an application starts is in the same job and limit domain, so its aprun stands for both.
Ancestry Applicants::outside_applications(Ancestry ancestry) const {
  while (const auto outer = deps_.apps.enclosing(ancestry)) {
    const AppRecord& record = deps_.apps.find(*outer)->record;
    if (!record.aprun) break;
    const auto aprun = std::ranges::find(ancestry, *record.aprun, &kernel::ProcessStat::id);
    if (aprun == ancestry.begin() || aprun == ancestry.end()) break;
    ancestry.erase(ancestry.begin(), aprun);
  }
  return ancestry;
}

// A cpuset that shares no CPU with ours is not a job's: it keeps logins off the managed CPUs.
std::optional<CpuSet> Applicants::cpus_of_job(pid_t pid) const {
  const Hardware& hardware = deps_.setup.hardware;
  auto cpus = hardware.described ? std::nullopt : deps_.kernel.cpuset_of(pid);
  const auto allowed = [&](const auto& cpu) { return cpus->contains(cpu.id); };
  if (cpus && (std::ranges::none_of(hardware.cpus, allowed) ||
               std::ranges::all_of(hardware.cpus, allowed))) {
    cpus.reset();
  }
  return cpus;
}

}  // namespace psched::daemon
