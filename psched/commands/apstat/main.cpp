// apstat: status in ALPS's formats.
#include "kernel_iface/clock.h"
#include "kernel_iface/self_heap.h"
#include "psched/cli/program.h"
#include "psched/client/status.h"
#include "psched/commands/apstat/alps_tables.h"
#include "psched/commands/apstat/selection.h"
#include "psched/commands/common/job_tables.h"
#include "psched/commands/common/status_json.h"
#include "psched/commands/common/table.h"

namespace psched::commands {
namespace {

struct Displays {
  bool placed = false;
  bool nodes = false;
  bool pending = false;
  bool reservations = false;
  bool scheduler = false;
  bool verbose = false;
  bool json = false;
  bool jobs = false;
  std::vector<JobName> names;
  UserList users;

  bool has_alps_option() const { return placed || nodes || pending || reservations || scheduler; }
};

// `whole` has the machine's figures; `chosen` has the applications that were asked for.
Lines report(const Displays& show, const gang::Snapshot& whole, const gang::Snapshot& chosen,
             Time now) {
  Lines parts;
  if (show.nodes) parts.push_back(node_table(whole));
  if (show.pending) {
    parts.push_back(pending_table(chosen, now) + (show.verbose ? pending_detail(chosen) : ""));
  }
  if (show.placed) {
    parts.push_back(placed_table(chosen, now) + (show.verbose ? placed_detail(chosen) : ""));
  }
  if (show.reservations) {
    // A plain -rv is only the table, as in ALPS; `-a APID -r -v` is how scripts find their nodes.
    const bool detailed = show.verbose && (show.placed || !show.names.empty());
    parts.push_back(reservation_table(chosen) + (detailed ? reservation_detail(chosen) : ""));
  }
  if (show.scheduler) parts.push_back(scheduler_status(whole, now));
  return parts;
}

// Without an option, an array's line stands for its applications.
Lines default_report(const Displays& show, const gang::Snapshot& whole,
                     const gang::Snapshot& chosen, const Selection& selection, Time now) {
  const Jobs& jobs = selection.listing.jobs;
  const bool named = !show.names.empty();
  // Of a named job's, the tasks were asked for.
  Jobs folded;
  std::ranges::copy_if(jobs, std::back_inserter(folded), [](const protocol::JobStatus& job) {
    return !job.options.array.empty() && job.tasks.empty();
  });
  gang::Snapshot rest;
  if (!folded.empty()) {
    rest = chosen;
    const auto is_folded = [&](const auto& app) { return is_in_array(app, folded); };
    std::erase_if(rest.posted, is_folded);
    std::erase_if(rest.launched, is_folded);
  }
  const gang::Snapshot& shown = folded.empty() ? chosen : rest;
  // A table that has lost all its rows must not say that there are none.
  Displays tables{.verbose = show.verbose};
  tables.pending = !shown.posted.empty() || (!named && chosen.posted.empty());
  tables.placed =
      !shown.launched.empty() ||
      (chosen.launched.empty() && (!named || chosen.posted.size() < selection.apids.size()));
  Lines parts = report(tables, whole, shown, now);
  if (!named) parts.insert(parts.begin(), node_summary(whole));
  return parts;
}

Lines text_report(const Displays& show, const gang::Snapshot& whole, const gang::Snapshot& chosen,
                  const Selection& selection, Time now) {
  const bool by_default = !show.has_alps_option() && !show.jobs;
  Lines parts = by_default ? default_report(show, whole, chosen, selection, now)
                           : report(show, whole, chosen, now);
  const JobListing& listing = selection.listing;
  const bool has_jobs = !listing.jobs.empty() || !listing.trouble.empty();
  if (show.jobs || (by_default && has_jobs)) parts.push_back(jobs_text(listing));
  return parts;
}

Selection select_jobs(const Displays& show, const gang::Snapshot& whole, bool stale,
                      const ListJobs& list) {
  if (!show.names.empty()) return select_named(whole, show.names, show.users, show.verbose, list);
  Selection selection;
  if (show.jobs) {
    selection.listing.jobs = list({.ended = true});
  } else if (show.json || !show.has_alps_option()) {
    selection.listing = current_jobs(whole, stale);
  }
  std::erase_if(selection.listing.jobs, [&](const protocol::JobStatus& job) {
    return !show.users.empty() && !show.users.has(job.uid, job.user);
  });
  return selection;
}

// A word that is no apid is blamed before a missing daemon is.
client::Status open_status(const Displays& show, const ListJobs& list) try {
  return client::Status();
} catch (const client::DaemonDown&) {
  for (const JobName& name : show.names) {
    if (!name.ref) find_or_refuse(name, show.users, list);
  }
  throw;
}

int show_status(const cli::Program& program, const Displays& show) {
  kernel::grow_heap_in_huge_pages();
  const ListJobs list = daemons_jobs(show.jobs ? Asking::starting : Asking::brief);
  // A personal daemon that has just started has published its status once it answers.
  if (show.jobs) list({});
  client::Status status = open_status(show, list);
  const gang::Snapshot& whole = status.read();
  Selection selection = select_jobs(show, whole, status.stale(), list);
  gang::Snapshot narrowed;
  const bool narrows = !show.names.empty() || !show.users.empty();
  if (narrows) narrowed = whole;
  if (!show.names.empty()) {
    for (const Apid apid : narrow_to(narrowed, selection.apids)) {
      selection.complaints.push_back(
          fmt::format("there is no application {}; psview --history has ended ones", apid));
    }
  }
  if (!show.users.empty()) narrow_to_users(narrowed, show.users);
  const gang::Snapshot& chosen = narrows ? narrowed : whole;
  const Time now = status.stale() ? whole.taken : kernel::now();
  const Lines parts = show.json ? Lines{status_json(chosen, status.stale(), selection.listing)}
                                : text_report(show, whole, chosen, selection, now);
  for (const std::string& part : parts) {
    if (&part != parts.data()) cli::print("\n");
    cli::print(part);
  }
  status.require_fresh();
  for (const std::string& complaint : selection.complaints) program.warn(complaint);
  return selection.complaints.empty() ? 0 : 1;
}

int apstat(int argc, char** argv) {
  cli::Program program("apstat", "Show applications, nodes and reservations as ALPS does.");
  Displays show;
  program.flag("-a", show.placed, "Placed applications");
  program.flag("-n", show.nodes, "Nodes");
  program.flag("-p", show.pending, "Pending applications, and why they wait");
  program.flag("-r", show.reservations, "Reservations");
  program.flag("-s", show.scheduler, "The scheduler's counts");
  program.flag("-v", show.verbose,
               "Details: commands, domain, limits, places and moves; a named job's tasks");
  program
      .option(
          "-u,--user", "USER", [&](const std::string& list) { show.users.add(list); },
          "Only these users'; names or numbers, with commas")
      .repeated();
  program.flag("--jobs", show.jobs, "Detached jobs, with those that have ended");
  program.flag("--json", show.json, "Print what psview --json does");
  program
      .positional(
          "APID", [&](const std::string& text) { show.names.push_back(parse_job_name(text)); },
          "Only these applications, or jobs: 7, 7_3, 7_[1-9] or a name")
      .repeated();
  return program.run(argc, argv, [&] { return show_status(program, show); });
}

}  // namespace
}  // namespace psched::commands

int main(int argc, char** argv) { return psched::commands::apstat(argc, argv); }
