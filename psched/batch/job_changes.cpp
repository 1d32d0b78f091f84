// The verbs of psched_job that change something.
#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>

#include "kernel_iface/clock.h"
#include "psched/batch/job_verbs.h"
#include "psched/batch/jobs.h"
#include "psched/batch/patience.h"
#include "psched/batch/sessions.h"

namespace psched::batch {
namespace {

using Processes = std::vector<kernel::ProcessStat>;

// The oldest comes first.
Processes members_of(int session, const Processes& all) {
  Processes members = all;
  std::erase_if(members, [&](const auto& process) { return process.session != session; });
  std::ranges::stable_sort(members, {}, [](const auto& process) { return process.id.started; });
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

std::vector<std::string> group_names(const std::string& user) {
  const passwd* entry = getpwnam(user.c_str());
  if (entry == nullptr) return {};
  int count = static_cast<int>(sysconf(_SC_NGROUPS_MAX));
  std::vector<gid_t> ids(count);
  if (getgrouplist(user.c_str(), entry->pw_gid, ids.data(), &count) >= 0) ids.resize(count);
  std::vector<std::string> names;
  for (const gid_t id : ids) {
    if (const group* found = getgrgid(id)) names.emplace_back(found->gr_name);
  }
  return names;
}

void limit_commands(client::Connection& daemon, limits::Domain domain, const std::string& user,
                    const Processes& members) {
  const auto setting = daemon.ask<protocol::Parameters>(
      protocol::ListParameters{.path = "/Global/LimitsFile", .exact = true}, kPatience);
  const std::string& path = setting.parameters.at(0).value;
  if (path.empty()) return;
  // Only soft limits, so that an application started from here can get its own domain's.
  for (const auto& [resource, limit] : load_limits(path).find(domain, user, group_names(user))) {
    for (const kernel::ProcessStat& member : members) {
      const pid_t pid = member.id.pid;
      if (!lower_soft_limit(pid, rlimit_for(resource).value(), limit.value) && errno != ESRCH) {
        throw_errno("cannot give process {} the limits of domain {}", pid, name_of(domain));
      }
    }
  }
}

}  // namespace

void JobVerbs::update(const std::function<void(pbsif::JobTable&)>& change) const {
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

void JobVerbs::publish(const std::string& id, const Publication& publication) const {
  const Processes members = members_of(publication.session, kernel::all_processes());
  const pbsif::Session session = session_of(members.front());
  const auto domain =
      limits::session_domain(publication.interactive, publication.batch_domain_limits);

  if (access(directory_.path().c_str(), F_OK) != 0) directory_.claim();
  update([&](pbsif::JobTable& table) {
    for (auto& [other_id, other] : table) {
      std::erase_if(other.sessions, [&](const auto& each) { return each.id == session.id; });
    }
    pbsif::Job& job = table[id];
    // A job may start thousands of short tasks, each in a session of its own.
    const Processes now = job.sessions.empty() ? Processes{} : kernel::all_processes();
    std::erase_if(job.sessions, [&](const auto& each) { return !lives(each, now); });
    job.sessions.push_back(session);
    job.resources = publication.resources;
    job.interactive = publication.interactive;
    job.domain = domain;
    job.published = kernel::now();
  });

  if_daemon_is_up([&](client::Connection& daemon) {
    daemon.ask(protocol::JobChanged{id, protocol::JobNews::published}, kPatience);
    limit_commands(daemon, domain,
                   publication.user.empty() ? owner_of(members.front()) : publication.user,
                   members);
  });
}

void JobVerbs::withdraw(const std::string& id) const {
  if (access(directory_.path().c_str(), F_OK) != 0 && errno == ENOENT) return;
  update([&](pbsif::JobTable& table) { table.erase(id); });
  if_daemon_is_up([&](client::Connection& daemon) {
    daemon.ask(protocol::JobChanged{id, protocol::JobNews::withdrawn}, kPatience);
  });
}

void JobVerbs::suspend(const std::string& id, bool on) const {
  if (on && !table().contains(id)) throw Error("job {} is not published", id);
  const auto news = on ? protocol::JobNews::suspended : protocol::JobNews::resumed;
  client::Connection::open(directory_).ask(protocol::JobChanged{id, news}, kPatience);
}

}  // namespace psched::batch
