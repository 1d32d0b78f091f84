#include "psched/commands/psview/inquiries.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>

#include <algorithm>
#include <set>
#include <utility>

#include "kernel_iface/clock.h"
#include "psched/client/connection.h"
#include "psched/client/status.h"
#include "psched/commands/common/arguments.h"
#include "psched/commands/common/job_tables.h"
#include "psched/commands/common/status_json.h"
#include "psched/commands/psview/audit.h"
#include "psched/commands/psview/history.h"
#include "psched/commands/psview/timeline.h"
#include "psched/commands/psview/trace_json.h"
#include "psched/commands/psview/usage_page.h"
#include "psched/commands/psview/usage_text.h"
#include "psched/commands/psview/user_limits.h"

namespace psched::commands {
namespace {

// The records outlast a personal daemon, so this starts one to read them.
client::Connection connect_for_records() {
  return client::Connection::open_or_start(protocol::RunDirectory::find());
}

const passwd* passwd_of(const std::string& user) {
  const std::optional<UserId> uid = as_uid(user);
  return uid ? getpwuid(*uid) : getpwnam(user.c_str());
}

// Records keep the name, or the number of an account that has none.
protocol::HistoryFilter as_recorded(protocol::HistoryFilter filter) {
  const passwd* entry = as_uid(filter.user) ? passwd_of(filter.user) : nullptr;
  if (entry != nullptr) filter.user = entry->pw_name;
  return filter;
}

std::string primary_group_of(const std::string& user) {
  const passwd* entry = passwd_of(user);
  if (entry == nullptr) return "";
  const group* named = getgrgid(entry->pw_gid);
  return named == nullptr ? std::to_string(entry->pw_gid) : named->gr_name;
}

void save(const std::string& path, const std::string& content) {
  if (path == "-") return cli::print(content);
  const auto file = kernel::Descriptor::open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666);
  if (!kernel::write_all(file.get(), content)) throw_errno("cannot write {}", path);
}

void read_audit(client::Connection& connection, const protocol::HistoryFilter& filter,
                AuditEntries& entries) {
  for (protocol::QueryAudit query{filter};; query.after = entries.back().serial) {
    auto page = connection.ask<protocol::Audit>(query);
    if (page.entries.empty()) return;
    std::ranges::move(page.entries, std::back_inserter(entries));
  }
}

AuditEntries audit_of(client::Connection& connection, const std::set<Apid>& apids) {
  AuditEntries entries;
  for (const Apid apid : apids) read_audit(connection, {.apid = apid}, entries);
  std::ranges::sort(entries, {}, &protocol::AuditEntry::serial);
  return entries;
}

std::optional<protocol::Account> record_of(client::Connection& connection, Apid apid) {
  const auto page = connection.ask<protocol::History>(protocol::QueryHistory{{.apid = apid}});
  if (page.accounts.empty()) return std::nullopt;
  return page.accounts.front();
}

UsageData read_usage(const ViewOptions& options, Breakdown& by) {
  auto connection = connect_for_records();
  const auto ask = [&](const protocol::UsageFilter& filter) {
    return connection.ask<protocol::UsageReport>(protocol::QueryUsage{filter});
  };
  const protocol::HistoryFilter filter = as_recorded(options.filter);
  UsageData data{.span = {filter.since, filter.until, ask({}).earliest, kernel::wall_now()},
                 .user = filter.user};
  if (options.html) by = {true, true, by.period.value_or(data.span.fitting_period())};
  data.periods = cut_into_periods(data.span, by.period);
  const std::vector<WallTime>& edges = data.periods.edges;
  data.rows = ask({edges, data.user, by.user || by.group}).rows;
  if (by.group) fill_in_groups(data.rows, primary_group_of);
  data.everyones_seconds = all_seconds(
      data.user.empty() ? total_of(data.rows)
                        : total_of(ask({{edges.front(), edges.back()}, "", false}).rows));
  return data;
}

UserList users_of(const ViewOptions& options) {
  return options.filter.user.empty() ? UserList{} : UserList{{options.filter.user}};
}

// What the operands of --history stand for.
struct NamedRecords {
  Jobs jobs;
  std::set<Apid> apids;     // Each may have a record, and audit entries.
  std::set<Apid> expected;  // Those whose record will be missed.
  std::vector<std::string> complaints;
};

NamedRecords find_records(const ViewOptions& options) {
  const ListJobs list = daemons_jobs(Asking::starting);
  const UserList users = users_of(options);
  NamedRecords named;
  for (const JobName& name : options.names) {
    const std::vector<FoundJob> found = find_or_refuse(name, users, list);
    for (const FoundJob& each : found) {
      add_found(named.jobs, name, each, each.job.options.array.empty(), list);
      named.apids.insert(each.job.id);
    }
    if (const std::optional<Apid> apid = name.apid()) {
      named.apids.insert(*apid);
      // CSV has no place for a job's record.
      if (found.empty() || options.csv) named.expected.insert(*apid);
    } else if (found.empty()) {
      named.complaints.push_back(no_such_job(name, users));
    }
  }
  for (const protocol::JobStatus& job : named.jobs) {
    for (const protocol::TaskStatus& task : job.tasks) {
      if (task.apid) named.apids.insert({task.id, *task.apid});
    }
  }
  return named;
}

int complain(const cli::Program& program, const std::vector<std::string>& complaints) {
  for (const std::string& complaint : complaints) program.warn(complaint);
  return complaints.empty() ? 0 : 1;
}

}  // namespace

int show_jobs(const cli::Program& program, const ViewOptions& options) {
  const ListJobs list = daemons_jobs(Asking::starting);
  const UserList users = users_of(options);
  Jobs jobs;
  if (options.names.empty()) jobs = list({.user = options.filter.user, .ended = true});
  std::vector<std::string> complaints;
  for (const JobName& name : options.names) {
    const std::vector<FoundJob> found = find_jobs(name, users, list);
    for (const FoundJob& each : found) add_found(jobs, name, each, false, list);
    if (found.empty()) complaints.push_back(no_such_job(name, users));
  }
  cli::print(options.json ? jobs_json(jobs) : jobs_text({jobs}));
  return complain(program, complaints);
}

void show_history(const ViewOptions& options) {
  auto connection = connect_for_records();
  std::string unprinted;
  const Write write = [&](std::string_view text) { unprinted += text; };
  const EachAccount each = [&](const TakeAccount& take) {
    for (protocol::QueryHistory query{as_recorded(options.filter)};;) {
      const auto page = connection.ask<protocol::History>(query);
      if (page.accounts.empty()) return;
      std::ranges::for_each(page.accounts, take);
      cli::print(std::exchange(unprinted, {}));
      query.filter.after = page.accounts.back().apid;
    }
  };
  if (options.json) {
    write_history_json(each, write);
  } else if (options.csv) {
    write_history_csv(each, write);
  } else {
    write_history_table(each, write);
  }
  cli::print(unprinted);
}

int show_records(const cli::Program& program, const ViewOptions& options) {
  auto connection = connect_for_records();
  // Before the history, or one that ends between the two would be in neither.
  client::Status status;
  const gang::Snapshot& snapshot = status.read();
  NamedRecords named = find_records(options);
  std::vector<protocol::Account> accounts;
  for (const Apid apid : named.apids) {
    if (auto account = record_of(connection, apid)) {
      accounts.push_back(std::move(*account));
    } else if (named.expected.contains(apid)) {
      named.complaints.push_back(why_no_record(snapshot, apid));
    }
  }
  if (options.csv) {
    write_history_csv(each_of(accounts), cli::print);
  } else {
    const AuditEntries audit = audit_of(connection, named.apids);
    cli::print(options.json ? records_json(accounts, audit, named.jobs)
                            : records_text(accounts, audit, named.jobs));
  }
  return complain(program, named.complaints);
}

void show_audit(const ViewOptions& options) {
  auto connection = connect_for_records();
  AuditEntries entries;
  read_audit(connection, as_recorded(options.filter), entries);
  if (options.json) return cli::print(audit_json(entries));
  cli::print(options.csv ? audit_csv(entries) : audit_table(entries));
}

void show_usage(const ViewOptions& options) {
  Breakdown by = options.by.value_or(Breakdown{.user = true});
  const UsageData data = read_usage(options, by);
  if (options.html && by.period) return save(*options.html, usage_page(data, *by.period));
  if (options.json) return cli::print(usage_json(data, by));
  cli::print(options.csv ? usage_csv(data, by) : usage_table(data, by));
}

void show_limits(const ViewOptions& options) {
  auto connection = client::Connection::open(protocol::RunDirectory::find());
  const auto limits =
      connection.ask<protocol::UserLimits>(protocol::QueryLimits{options.filter.user});
  cli::print(options.json ? user_limits_json(limits) : user_limits_text(limits));
}

void save_recent_past(const ViewOptions& options) {
  auto connection = client::Connection::open(protocol::RunDirectory::find());
  const Duration back = options.last.value_or(std::chrono::minutes(1));
  const auto trace = last_of(connection.ask<protocol::Trace>(protocol::QueryTrace{back}), back);
  client::Status status;
  const std::vector<gang::NodeStatus>& nodes = status.read().nodes;
  if (options.timeline) save(*options.timeline, timeline_svg(trace, nodes));
  if (options.trace) save(*options.trace, trace_json(trace, nodes));
}

}  // namespace psched::commands
