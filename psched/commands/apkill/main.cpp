// apkill: signals every PE of some applications and detached jobs.
#include <algorithm>
#include <csignal>

#include "config/error.h"
#include "config/signal_names.h"
#include "config/spelling.h"
#include "psched/cli/program.h"
#include "psched/client/connection.h"
#include "psched/client/status.h"
#include "psched/commands/apkill/command_line.h"
#include "psched/commands/common/job_queries.h"
#include "psched/commands/common/snapshot_queries.h"
#include "psched/commands/common/table.h"

namespace psched::commands {
namespace {

struct Order {
  int signal = SIGTERM;
  std::string reason;
  UserList users;
  std::vector<JobName> names;
};

int parse_signal(const std::string& text) {
  if (const std::optional<int> signal = signal_named(text)) return *signal;
  throw Error("'{}' is not a signal (apkill -l lists them)", excerpt(text));
}

// As kill does, it goes on after one that fails.
class Sender {
 public:
  Sender(const cli::Program& program, const Order& order) : program_(program), order_(order) {}

  int send() {
    if (order_.names.empty()) signal_users();
    // Every name is looked up first, so that a slip of the pen signals nothing.
    std::vector<std::vector<FoundJob>> found;
    for (const JobName& name : order_.names) {
      const bool needs_lookup = !name.ref || !order_.users.empty();
      found.push_back(needs_lookup ? find_or_refuse(name, order_.users, list_)
                                   : std::vector<FoundJob>());
    }
    std::vector<Apid> users_apids;
    for (std::size_t at = 0; at < found.size(); ++at) {
      const JobName& name = order_.names[at];
      const std::optional<Apid> apid = name.apid();
      if (!found[at].empty()) {
        signal_found(name, found[at]);
      } else if (order_.users.empty()) {
        signal_id(name);
      } else if (apid) {
        users_apids.push_back(*apid);
      } else {
        fail(no_such_job(name, order_.users));
      }
    }
    if (!users_apids.empty()) signal_users_apids(users_apids);
    return status_;
  }

 private:
  using Outcome = std::optional<client::Refusal>;

  Outcome ask(const protocol::ToDaemon& request) const try {
    client::Connection::open(directory_).ask(request);
    return std::nullopt;
  } catch (const client::Refusal& refusal) {
    return refusal;
  }

  Outcome signal_tasks(const protocol::TaskRef& tasks) const {
    return ask(protocol::SteerJob{tasks, protocol::JobOrder::signal, order_.signal, order_.reason});
  }

  Outcome signal_application(Apid apid) const {
    return ask(protocol::Signal{apid, order_.signal, order_.reason});
  }

  void fail(std::string_view text) {
    program_.warn(text);
    status_ = 1;
  }

  void report(const Outcome& outcome) {
    if (outcome) fail(outcome->what());
  }

  // The daemon knows a job that is not over by its id too. One that is over says so as a job.
  void signal_id(const JobName& name) {
    const protocol::TaskRef tasks = name.ref.value_or(protocol::TaskRef{});
    if (!name.apid()) return report(signal_tasks(tasks));
    const Outcome outcome = signal_application(name.apid().value());
    if (!outcome || outcome->cause() != protocol::Cause::unknown) return report(outcome);
    const Outcome as_job = signal_tasks(tasks);
    report(as_job && is_no_job(*as_job) ? outcome : as_job);
  }

  // The latest first, so that none is started by the end of one that it waits for.
  void signal_found(const JobName& name, std::vector<FoundJob> found) {
    std::ranges::reverse(found);
    for (const FoundJob& each : found) {
      if (!name.ref && has_ended(each.job.state)) {
        fail(fmt::format("every job named '{}' has ended", excerpt(name.text)));
      } else {
        report(signal_tasks(each.tasks));
      }
    }
  }

  // What nobody named may have ended since it was listed, or have no task that runs.
  void signal_users() {
    Jobs jobs = list_({});
    std::erase_if(jobs, [&](const auto& job) { return !order_.users.has(job.uid, job.user); });
    std::ranges::reverse(jobs);
    for (const auto& job : jobs) {
      const Outcome outcome = signal_tasks({job.id});
      if (outcome && !is_no_job(*outcome) && outcome->cause() != protocol::Cause::refused)
        report(outcome);
    }
    client::Status status;
    const gang::Snapshot& snapshot = status.read();
    const std::vector<Apid> chosen = applications_of(snapshot, order_.users, {});
    status.require_fresh();
    if (chosen.empty() && jobs.empty()) throw Error("there is no application of {}", whose());
    for (const Apid apid : chosen) {
      if (find_application(snapshot, apid)->task) continue;
      const Outcome outcome = signal_application(apid);
      if (outcome && outcome->cause() != protocol::Cause::unknown) report(outcome);
    }
  }

  void signal_users_apids(const std::vector<Apid>& apids) {
    client::Status status;
    const std::vector<Apid> chosen = applications_of(status.read(), order_.users, apids);
    status.require_fresh();
    for (const Apid apid : chosen) report(signal_application(apid));
    for (const Apid apid : apids) {
      if (std::ranges::count(chosen, apid) != 0) continue;
      fail(fmt::format("there is no application {} of {}", apid, whose()));
    }
  }

  std::string whose() const { return excerpt(joined(order_.users.users, " or ")); }

  const cli::Program& program_;
  const Order& order_;
  protocol::RunDirectory directory_ = protocol::RunDirectory::find();
  ListJobs list_ = daemons_jobs(Asking::patient);
  int status_ = 0;
};

int apkill(int argc, char** argv) {
  cli::Program program("apkill", "Send a signal to every PE of each application or job.");
  Order order;
  bool list = false;
  program.option(
      "-s,--signal", "SIG", [&](const std::string& text) { order.signal = parse_signal(text); },
      "The signal (TERM); -9 and -KILL work too");
  program.option(
      "-u,--user", "USER", [&](const std::string& text) { order.users.add(text); },
      "All of this user's; with APIDs, only those of them");
  program.option(
      "-r,--reason", "TEXT", [&](const std::string& text) { order.reason = parse_reason(text); },
      "Why, for the owner and the audit trail");
  program.flag("-l,--list", list, "List the signals' names");
  program
      .positional(
          "APID", [&](const std::string& text) { order.names.push_back(parse_job_name(text)); },
          "As apstat lists them; or a job: 7, 7_3, 7_[1-9] or a name")
      .repeated();
  return program.run(with_signal_as_option({argv + 1, argv + argc}), [&] {
    if (list) {
      cli::print(text_of(wrapped(signal_names(), 80, "")));
      return 0;
    }
    if (order.names.empty() && order.users.empty()) {
      throw UsageError("name an application by its apid, a job, or a user with -u");
    }
    return Sender(program, order).send();
  });
}

}  // namespace
}  // namespace psched::commands

int main(int argc, char** argv) { return psched::commands::apkill(argc, argv); }
