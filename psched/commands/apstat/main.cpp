// apstat: status in ALPS's formats.
#include "kernel_iface/clock.h"
#include "kernel_iface/self_heap.h"
#include "psched/cli/program.h"
#include "psched/client/status.h"
#include "psched/commands/apstat/alps_tables.h"
#include "psched/commands/common/arguments.h"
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
  std::vector<Apid> apids;
  UserList users;
};

// `whole` has the machine's figures; `chosen` has the applications that were asked for.
Lines report(Displays show, const gang::Snapshot& whole, const gang::Snapshot& chosen, Time now) {
  Lines parts;
  if (!(show.placed || show.nodes || show.pending || show.reservations || show.scheduler)) {
    if (show.apids.empty()) parts.push_back(node_summary(whole));
    show.pending = show.apids.empty() || !chosen.posted.empty();
    show.placed = show.apids.empty() || chosen.posted.size() < show.apids.size();
  }
  if (show.nodes) parts.push_back(node_table(whole));
  if (show.pending) {
    parts.push_back(pending_table(chosen, now) + (show.verbose ? pending_detail(chosen) : ""));
  }
  if (show.placed) {
    parts.push_back(placed_table(chosen, now) + (show.verbose ? placed_detail(chosen) : ""));
  }
  if (show.reservations) {
    // A plain -rv is only the table, as in ALPS; `-a APID -r -v` is how scripts find their nodes.
    const bool detailed = show.verbose && (show.placed || !show.apids.empty());
    parts.push_back(reservation_table(chosen) + (detailed ? reservation_detail(chosen) : ""));
  }
  if (show.scheduler) parts.push_back(scheduler_status(whole, now));
  return parts;
}

int show_status(const cli::Program& program, const Displays& show) {
  kernel::grow_heap_in_huge_pages();
  client::Status status;
  const gang::Snapshot& whole = status.read();
  gang::Snapshot narrowed;
  std::vector<Apid> missing;
  const bool narrows = !show.apids.empty() || !show.users.empty();
  if (narrows) narrowed = whole;
  if (!show.apids.empty()) missing = narrow_to(narrowed, show.apids);
  if (!show.users.empty()) narrow_to_users(narrowed, show.users);
  const gang::Snapshot& chosen = narrows ? narrowed : whole;
  const Time now = status.stale() ? whole.taken : kernel::now();
  const Lines parts =
      show.json ? Lines{status_json(chosen, status.stale())} : report(show, whole, chosen, now);
  for (const std::string& part : parts) {
    if (&part != parts.data()) cli::print("\n");
    cli::print(part);
  }
  status.require_fresh();
  for (const Apid apid : missing) {
    program.warn(fmt::format("there is no application {}; psview --history has ended ones", apid));
  }
  return missing.empty() ? 0 : 1;
}

int apstat(int argc, char** argv) {
  cli::Program program("apstat", "Show applications, nodes and reservations as ALPS does.");
  Displays show;
  program.flag("-a", show.placed, "Placed applications");
  program.flag("-n", show.nodes, "Nodes");
  program.flag("-p", show.pending, "Pending applications, and why they wait");
  program.flag("-r", show.reservations, "Reservations");
  program.flag("-s", show.scheduler, "The scheduler's counts");
  program.flag("-v", show.verbose, "Details: commands, domain, limits, places and moves");
  program
      .option(
          "-u,--user", "USER", [&](const std::string& list) { show.users.add(list); },
          "Only these users'; names or numbers, with commas")
      .repeated();
  program.flag("--json", show.json, "Print what psview --json does");
  program
      .positional(
          "APID", [&](const std::string& text) { show.apids.push_back(parse_apid(text)); },
          "Only these applications")
      .repeated();
  return program.run(argc, argv, [&] { return show_status(program, show); });
}

}  // namespace
}  // namespace psched::commands

int main(int argc, char** argv) { return psched::commands::apstat(argc, argv); }
