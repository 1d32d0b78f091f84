#include "psched/daemon/admission.h"

#include <unistd.h>

#include <algorithm>

#include "config/text.h"
#include "kernel_iface/clock.h"
#include "psched/daemon/log.h"
#include "psched/jobs/sessions.h"

namespace psched::daemon {
namespace {

using protocol::Cause;

constexpr std::size_t kLongestProgramName = 255;

}  // namespace

const gang::Reservation* Admission::reservation_of(UserId uid, const Ancestry& ancestry,
                                                   const std::string& job) const {
  for (const auto& [id, reservation] : core_.standing.reservations) {
    if (!reservation.session || (reservation.uid != uid && reservation.uid != kUnknownUser))
      continue;
    if ((!job.empty() && reservation.job == job) ||
        std::ranges::count(ancestry, *reservation.session, &kernel::ProcessStat::session) > 0) {
      return &reservation;
    }
  }
  // It may have left the session and lost its parents. Anyone can copy a mark, hence the same user.
  std::optional<kernel::Mark> mark;
  for (const auto& [id, reservation] : core_.standing.reservations) {
    if (!reservation.session || reservation.uid != uid || ancestry.empty()) continue;
    if (!mark) mark = kernel::mark_of(ancestry[0].id.pid);
    if (mark->spoilt && job.empty()) jobs::refuse_spoilt_mark();
    if (mark->number != 0 && jobs::session_named_by(mark->number) == reservation.session) {
      return &reservation;
    }
  }
  return nullptr;
}

// All but its apid and its processes.
Entry Admission::draft(const Client& client, const Ancestry& ancestry, const protocol::Post& post) {
  const Peer& peer = client.peer();
  // Under a number, it would escape the limits that its name has.
  if (names_decide(core_.settings)) answered(client.user);
  if (ancestry.empty()) throw Error("the process that connected has ended");
  if (post.request.priority > 0) core_.require_administrator(peer, "give a priority above 0");
  static const std::string boot = kernel::boot_id();
  Entry entry{.boot = boot,
              .posting = {.request = post.request,
                          .uid = peer.uid,
                          .user = client.user_name(),
                          .groups = client.user.value_or(Named{}).groups,
                          .posted = kernel::now()},
              .gid = peer.groups.at(0),
              .session = ancestry[0].session,
              .pins_itself = post.pins_itself,
              .posted = kernel::wall_now()};
  gang::Posting& posting = entry.posting;
  for (std::size_t part = 0; part < post.request.parts.size(); ++part) {
    const std::string name = part < post.programs.size() ? post.programs[part] : "?";
    entry.programs.push_back(printable(name.substr(0, kLongestProgramName)));
  }

  entry.terms = core_.jobs.terms({.request = post.request,
                                  .uid = peer.uid,
                                  .user = posting.user,
                                  .groups = posting.groups,
                                  .ancestry = ancestry,
                                  .cpu_time = post.cpu_time,
                                  .core_size = post.core_size,
                                  .task = post.task});
  posting.spanning_job = entry.terms.spanning_job;
  if (!entry.terms.warning.empty()) log::warning("{}", entry.terms.warning);
  entry.holds.batch = core_.suspended_jobs.contains(entry.terms.job);
  if (const auto* reservation = reservation_of(peer.uid, ancestry, entry.terms.job)) {
    if (reservation->released)
      throw Error("this job's reservation, {}, has been released", reservation->id);
    posting.reservation = reservation->id;
    entry.holds.batch = entry.holds.batch || reservation->switched_out;
  }
  posting.batch = !entry.terms.job.empty() || posting.reservation || post.task;

  // A cpuset that shares no CPU with ours is not a job's: it keeps logins off the managed CPUs.
  const Hardware& hardware = core_.setup.hardware;
  posting.confined = hardware.described ? std::nullopt : core_.setup.backend.cpuset_of(peer.pid);
  const auto allowed = [&](const auto& cpu) { return posting.confined->contains(cpu.id); };
  if (posting.confined && (std::ranges::none_of(hardware.cpus, allowed) ||
                           std::ranges::all_of(hardware.cpus, allowed))) {
    posting.confined.reset();
  }
  return entry;
}

void Admission::check_may_post(const Client& client, const Ancestry& ancestry) const {
  const Peer& peer = client.peer();
  if (client.apid && core_.find(*client.apid) != nullptr) {
    throw Error("this connection already has an application; open another");
  }
  if (geteuid() != 0 && peer.uid != geteuid()) {
    throw Rejection(
        Cause::denied,
        "the daemon in {} is user {}'s own, and cannot stop and start your processes; unset "
        "PSCHED_DIR to get one of yours",
        core_.setup.directory.path(), geteuid());
  }
  if (const auto outer = lifecycle_.enclosing(ancestry)) {
    throw Error(
        "aprun cannot run inside an application (this is application {}): it would be frozen "
        "whenever its own PEs could run; start it from outside, or run the program directly",
        *outer);
  }
  if (lifecycle_.posted_by(peer.uid) >= core_.settings.posted_per_user) {
    throw Rejection(Cause::busy,
                    "you have {} applications posted, the most that /Global/PostedPerUser allows; "
                    "wait for some to start",
                    lifecycle_.posted_by(peer.uid));
  }
}

void Admission::handle(const ClientPtr& client, const protocol::Post& post) {
  const Peer& peer = client->peer();
  const kernel::Process sender = peer.process();
  if (const auto apid = lifecycle_.unclaimed_by(sender.id())) {
    return lifecycle_.handle(client, protocol::Reattach{*apid});
  }
  const Ancestry ancestry = kernel::ancestry(peer.pid);
  check_may_post(*client, ancestry);
  Entry entry = draft(*client, ancestry, post);
  if (post.task) return gather(client, std::move(entry), *post.task, sender.id());
  entry.aprun = sender.id();
  post_for({client}, std::move(entry));
}

// No task is answered until all have come.
void Admission::gather(const ClientPtr& client, Entry entry, const protocol::StepTask& task,
                       kernel::ProcessId process) {
  const unsigned pes = entry.posting.request.pes();
  if (task.pe >= pes) throw Error("task {} is not one of this step's {}", task.pe, pes);
  const auto key = std::pair(client->peer().uid, task.step);
  steps_[key][task.pe] = {client, process};
  if (steps_[key].size() > pes || steps_[key].rbegin()->first >= pes) {
    steps_[key].erase(task.pe);
    throw Error("the tasks of this step disagree about their number");
  }
  if (steps_[key].size() < pes) {
    // Slurm ends a whole step when it cannot start, and this is how we hear of that.
    return client->on_hangup([this, key, pe = task.pe, process] {
      const auto step = steps_.find(key);
      if (step == steps_.end() || step->second[pe].second != process) return;
      step->second.erase(pe);
      if (step->second.empty()) steps_.erase(step);
    });
  }

  std::vector<ClientPtr> clients;
  for (const auto step = steps_.extract(key); const auto& [pe, member] : step.mapped()) {
    clients.push_back(member.first);
    entry.team.roots.push_back(member.second);
  }
  entry.team.shepherd = false;
  try {
    post_for(clients, std::move(entry));
  } catch (const Error& error) {
    for (const ClientPtr& one : clients) one->reply(protocol::Failure{.text = error.what()});
  }
}

void Admission::post_for(const std::vector<ClientPtr>& clients, Entry entry) {
  // A request that is refused uses up no number.
  entry.posting.apid = Apid(number(core_.archive.last_apid()) + 1);
  Application& app = lifecycle_.post(std::move(entry));
  unanswered_.push_back(core_.archive.next_apid());
  for (const ClientPtr& client : clients) {
    client->apid = app.apid();
    app.clients.push_back(client);
  }
}

void Admission::answer_posts() {
  for (const Apid apid : std::exchange(unanswered_, {})) {
    Application* app = core_.find(apid);
    if (app == nullptr) continue;
    // One that was launched at once is on the roll already.
    const bool waits = app->phase == Phase::posted;
    if (waits) core_.save(*app);
    for (const auto& weak : app->clients) {
      if (const ClientPtr client = weak.lock())
        client->reply(protocol::Posted{apid, core_.setup.personal});
    }
    if (waits) app->tell(protocol::Waiting{core_.scheduler.reason(apid)});
  }
}

void Admission::handle(const ClientPtr& client, const protocol::DryRun& request) {
  gang::FitResult verdict;
  try {
    const Entry entry =
        draft(*client, kernel::ancestry(client->peer().pid), {.request = request.request});
    verdict = core_.scheduler.assess(entry.posting);
    if (verdict.fit == gang::Fit::now) {
      // Asking counts it against its job, so it is taken off again.
      if (auto obstacle = core_.jobs.admit(Apid{}, request.request, entry.terms)) {
        verdict.fit = gang::Fit::later;
        verdict.reason = std::move(*obstacle);
      }
      core_.jobs.release(Apid{});
    }
  } catch (const Error& error) {
    const auto* rejection = dynamic_cast<const Rejection*>(&error);
    if (rejection != nullptr && rejection->cause() == Cause::busy) throw;
    verdict = {.fit = gang::Fit::never, .reason = error.what()};
  }
  client->reply(protocol::Assessment{verdict});
}

void Admission::handle(const ClientPtr& client, const protocol::QueryJob& query) {
  const Ancestry ancestry = kernel::ancestry(client->peer().pid);
  const auto* reservation =
      query.job.empty() ? reservation_of(client->peer().uid, ancestry, "") : nullptr;
  if (reservation == nullptr) return client->reply(core_.jobs.report(query.job, ancestry));
  client->reply(
      protocol::JobReport{.job = reservation->job, .shape = reservation->request.parts.at(0)});
}

}  // namespace psched::daemon
