// The verbs of psched_job that change something.
#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>

#include "config/spelling.h"
#include "config/text.h"
#include "kernel_iface/clock.h"
#include "psched/allocation_commands/daemon_timeout.h"
#include "psched/allocation_commands/job_verbs.h"
#include "psched/allocations/allocations.h"
#include "psched/allocations/sessions.h"

namespace psched::allocation_commands {
namespace {

using Processes = std::vector<kernel::ProcessStat>;

Processes require_members(int session) {
  Processes members = allocations::members_of(session);
  if (!members.empty()) return members;
  if (const auto process = kernel::stat_process(session); process && process->session != session) {
    throw Error("{} is a process of session {}, not a session", session, process->session);
  }
  throw Error("there is no session {}; 'ps -o sid= -p PID' prints a process's", session);
}

std::string owner_of(const kernel::ProcessStat& process) {
  const uid_t uid = kernel::real_user(process.id.pid).value_or(0);
  const passwd* entry = getpwuid(uid);
  return entry != nullptr ? entry->pw_name : std::to_string(uid);
}

// A name that this host cannot look up is taken to be the session's owner.
UserId user_id(const std::string& name, const kernel::ProcessStat& oldest) {
  if (const passwd* entry = getpwnam(name.c_str())) return entry->pw_uid;
  if (!name.empty() && name.find_first_not_of("0123456789") == std::string::npos) {
    return static_cast<UserId>(parse_integer(name, 0, UINT32_MAX - 1));
  }
  return kernel::real_user(oldest.id.pid).value_or(0);
}

std::optional<pbsif::Step> checked_step(const std::string& job, const pbsif::Step& step) {
  if (step == pbsif::Step{}) return std::nullopt;
  if (step.name.empty()) throw UsageError("--tasks and --spanning go with --step");
  if (!pbsif::slurm_job_of(step.name, job)) {
    throw UsageError("'{}' is not a step of job {}; give Slurm's numbers, as in --job 7 --step 7.0",
                     printable(step.name), job);
  }
  return step;
}

// Each by name and by number, as the limits file may give them.
std::vector<std::string> group_names(const std::string& user) {
  const passwd* entry = getpwnam(user.c_str());
  if (entry == nullptr) return {};
  int count = static_cast<int>(sysconf(_SC_NGROUPS_MAX));
  std::vector<gid_t> ids(count);
  if (getgrouplist(user.c_str(), entry->pw_gid, ids.data(), &count) >= 0) ids.resize(count);
  std::vector<std::string> names;
  for (const gid_t id : ids) {
    if (const group* found = getgrgid(id)) names.emplace_back(found->gr_name);
    names.push_back(std::to_string(id));
  }
  return names;
}

std::optional<UserId> user_id(const std::string& user) {
  const passwd* entry = getpwnam(user.c_str());
  return entry != nullptr ? std::optional(entry->pw_uid) : std::nullopt;
}

void limit_commands(client::Connection& daemon, limits::Domain domain, const std::string& user,
                    const Processes& members) {
  const auto setting = daemon.ask<protocol::Parameters>(
      protocol::ListParameters{.path = "/Global/LimitsFile", .exact = true}, kDaemonTimeout);
  const std::string& path = setting.parameters.at(0).value;
  if (path.empty()) return;
  // Only soft limits, so that an application started from here can get its own domain's.
  for (const auto& [resource, limit] : allocations::load_limits(path)
                                           .find(domain, {user, group_names(user), user_id(user)})
                                           .limits) {
    for (const kernel::ProcessStat& member : members) {
      const pid_t pid = member.id.pid;
      if (!lower_soft_limit(pid, allocations::rlimit_for(resource).value(), limit.value) &&
          errno != ESRCH) {
        throw_errno("cannot give process {} the limits of domain {}", pid, name_of(domain));
      }
    }
  }
}

}  // namespace

void JobVerbs::update(const std::function<void(pbsif::AllocationTable&)>& change) const {
  if (const auto warning = pbsif::update_table(directory_.job_table(), change)) warn_(*warning);
}

// The table has the truth by now, so nothing that goes wrong here is a failure.
void JobVerbs::if_daemon_is_up(const std::function<void(client::Connection&)>& tell) const {
  try {
    client::Connection daemon = client::Connection::open(directory_);
    tell(daemon);
  } catch (const client::DaemonDown&) {
    warn_("the daemon is not running; it will read the table when it starts");
  } catch (const std::exception& error) {
    warn_(fmt::format("the table is changed, but {}", error.what()));
  }
}

// A job's later sessions get its first one's mark, which outlasts them in the table.
std::uint64_t JobVerbs::mark(const std::string& id, const pbsif::Session& session,
                             const Processes& members) const {
  pbsif::AllocationReader reader(directory_.job_table());
  const pbsif::AllocationTable& table = reader.read();
  const auto job = table.find(id);
  const bool first = job == table.end() || job->second.marks.empty();
  const allocations::Marking marking = allocations::mark_session(
      members, first ? allocations::mark_for(session) : job->second.marks[0]);
  if (!marking.problem.empty()) warn_(marking.problem);
  return marking.carried;
}

void JobVerbs::publish(const std::string& id, const Publication& publication) const {
  const auto step = checked_step(id, publication.step);
  const Processes members = require_members(publication.session);
  pbsif::Session session = allocations::session_of(members.front());
  session.step = step;
  const std::string user = publication.user.empty() ? owner_of(members.front()) : publication.user;
  const UserId owner = user_id(user, members.front());
  const auto domain =
      limits::session_domain(publication.interactive, publication.batch_domain_limits);

  if (access(directory_.path().c_str(), F_OK) != 0) directory_.claim();
  pbsif::check_may_update(directory_.job_table());
  const std::uint64_t carried = mark(id, session, members);
  update([&](pbsif::AllocationTable& table) {
    for (auto& [other_id, other] : table) {
      std::erase_if(other.sessions, [&](const auto& each) { return each.id == session.id; });
    }
    pbsif::Allocation& job = table[id];
    // A job may start thousands of short tasks, each in a session of its own.
    const Processes now = job.sessions.empty() ? Processes{} : kernel::all_processes();
    std::erase_if(job.sessions, [&](const auto& each) { return !allocations::lives(each, now); });
    job.sessions.push_back(session);
    job.resources = publication.resources;
    job.interactive = publication.interactive;
    job.domain = domain;
    job.published = kernel::now();
    job.owner = owner;
    job.ncpus = publication.ncpus;
    if (carried != 0 && std::ranges::count(job.marks, carried) == 0) job.marks.push_back(carried);
  });

  if_daemon_is_up([&](client::Connection& daemon) {
    daemon.ask(protocol::JobChanged{id, protocol::JobNews::published}, kDaemonTimeout);
    limit_commands(daemon, domain, user, members);
  });
}

void JobVerbs::withdraw(const std::string& id) const {
  if (access(directory_.path().c_str(), F_OK) != 0 && errno == ENOENT) return;
  update([&](pbsif::AllocationTable& table) { table.erase(id); });
  if_daemon_is_up([&](client::Connection& daemon) {
    daemon.ask(protocol::JobChanged{id, protocol::JobNews::withdrawn}, kDaemonTimeout);
  });
}

void JobVerbs::suspend(const std::string& id, bool on) const {
  if (on && !table().contains(id)) throw Error("job {} is not published", id);
  const auto set_pending = [&](pbsif::Pending pending) {
    update([&](pbsif::AllocationTable& jobs) {
      if (const auto job = jobs.find(id); job != jobs.end()) job->second.pending = pending;
    });
  };
  pbsif::AllocationReader reader(directory_.job_table());
  const pbsif::AllocationTable& before = reader.read();
  const auto job = before.find(id);
  try {
    const auto news = on ? protocol::JobNews::suspended : protocol::JobNews::resumed;
    client::Connection::open(directory_).ask(protocol::JobChanged{id, news}, kDaemonTimeout);
  } catch (const client::Refusal&) {
    throw;
  } catch (const std::exception& error) {
    if (job == before.end()) throw;
    const auto pending = on ? pbsif::Pending::suspend : pbsif::Pending::resume;
    set_pending(pending);
    throw Error("{}; the table now has '{}' as pending for job {}", error.what(), name_of(pending),
                id);
  }
  if (job != before.end() && job->second.pending != pbsif::Pending::nothing) {
    set_pending(pbsif::Pending::nothing);
  }
}

}  // namespace psched::allocation_commands
