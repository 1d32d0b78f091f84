// What apstat -v adds. Scripts look for "Batch System ID = ", for "nodes N," on the Cmd lines, and
// count each "nid N" as one PE, so no other line may have those words.
#include <fmt/ranges.h>

#include <algorithm>

#include "config/spelling.h"
#include "psched/commands/apstat/alps_tables.h"
#include "psched/commands/common/snapshot_queries.h"
#include "psched/commands/common/table.h"
#include "psched/commands/common/times.h"

namespace psched::commands {
namespace {

// A bit for each of the node's CPUs that the PE has. A node may have more than any integer holds.
std::string cpu_map(const gang::Snapshot& snapshot, const gang::Place& place) {
  const auto node = std::ranges::find(snapshot.nodes, place.nid, &gang::NodeStatus::nid);
  if (node == snapshot.nodes.end()) return "0x0";
  const auto own = CpuSet::of(place.cpus);
  std::vector<unsigned> digits(node->cpus.size() / 4 + 1);
  for (std::size_t bit = 0; bit < node->cpus.size(); ++bit) {
    if (own.contains(node->cpus[bit])) digits[bit / 4] |= 1U << (bit % 4);
  }
  while (digits.size() > 1 && digits.back() == 0) digits.pop_back();
  return fmt::format("0x{:x}", fmt::join(digits.rbegin(), digits.rend(), ""));
}

// A reservation, described as ALPS does: an application whose program is BASIL.
gang::AppStatus as_application(const gang::Reservation& reservation) {
  gang::AppStatus app{.apid = reservation.apid,
                      .uid = reservation.uid,
                      .user = reservation.user,
                      .job = reservation.job,
                      .session = reservation.session.value_or(0),
                      .resid = reservation.id,
                      .places = reservation.places};
  for (const gang::Part& part : reservation.request.parts) {
    app.commands.push_back({"BASIL", part.pes, part.depth, part.pes_per_node, part.memory_per_pe});
  }
  return app;
}

// One numbered block for each application or reservation, under a title.
class Detail {
 public:
  Detail(const gang::Snapshot& snapshot, std::string_view title, std::string_view tag)
      : snapshot_(snapshot), title_(title), tag_(tag) {}

  void begin(const gang::AppStatus& app) {
    const gang::Reservation* reservation = reservation_of(snapshot_, app);
    const bool has_account = reservation != nullptr && !reservation->account.empty();
    lines_.push_back(fmt::format("{}[{}]: apid {}, pagg {}, resId {}, user {},", tag_, count_++,
                                 app.apid, app.session, app.resid, app.user));
    say("gid {}, account {}, time {}, normal", app.gid, has_account ? reservation->account : "0",
        app.time_limit.value_or(Duration{}) / std::chrono::seconds(1));
    if (!app.job.empty()) say("Batch System ID = {}", app.job);
    commands(app);
  }

  void scheduling(const gang::AppStatus& app) {
    say("State {}{}{}", name_of(app.state), app.reason.empty() ? "" : ": ", app.reason);
    say("Domain {}, priority {}{}{}", app.domain, app.priority, app.prime ? ", prime" : "",
        app.partition.empty() ? "" : ", partition " + app.partition);
    for (const gang::LimitStatus& limit : app.limits) {
      say("Limit {}={} from {}", limit.name, limit.value, limit.source);
    }
    if (const auto left = time_left(app)) say("Time left {}", short_duration(*left));
    const auto [start, finish] = app.estimate;
    if (start) say("Estimated start {}", local_time(snapshot_.wall_time(*start)));
    if (finish) say("Estimated finish {}", local_time(snapshot_.wall_time(*finish)));
    if (app.charge.bytes > 0)
      say("Charged {}, by {}", describe_size(app.charge.bytes), describe(app.charge.source));
    if (app.places.empty()) return;
    say("CPUs {}, in slices {}, migrations {}", format_ids(gang::cpus_of(app.places)),
        short_duration(app.in_slices), app.migrations);
    say("Resident {}{}", describe_size(app.resident),
        app.local_share ? ", " + percent(*app.local_share) + " local" : "");
    if (const auto& treatment = app.treatment) {
      say("Mode {}, by {}{}{}", mode_of(*treatment), name_of(treatment->decided_by),
          treatment->share ? ", share " + percent(*treatment->share) : "",
          treatment->pool.empty() ? "" : ", free to use " + format_ids(treatment->pool));
    }
    if (app.move) say("Moving from {}", describe_move(*app.move));
  }

  // Two to a line.
  void places(std::string_view list, const gang::AppStatus& app) {
    say("{} list entries: {}", list, app.places.size());
    for (unsigned pe = 0; pe < app.places.size(); ++pe) {
      const gang::Place& place = app.places[pe];
      (pe % 2 == 0 ? lines_.emplace_back(10, ' ') : lines_.back() += " - ") +=
          fmt::format("PE {}, cmd {}, nid {}, CPU map {}", pe, command_at(app, pe), place.nid,
                      cpu_map(snapshot_, place));
    }
  }

  std::string text() const {
    return lines_.empty() ? "" : fmt::format("\n{}\n{}", title_, text_of(lines_));
  }

 private:
  template <class... Args>
  void say(fmt::format_string<Args...> line, Args&&... args) {
    lines_.emplace_back(6, ' ') += fmt::format(line, std::forward<Args>(args)...);
  }

  void commands(const gang::AppStatus& app) {
    say("Number of commands {}, control network fanout 32", app.commands.size());
    std::vector<gang::Places> places(std::max<std::size_t>(app.commands.size(), 1));
    for (unsigned pe = 0; pe < app.places.size(); ++pe) {
      places[command_at(app, pe)].push_back(app.places[pe]);
    }
    for (std::size_t at = 0; at < app.commands.size(); ++at) {
      const gang::CommandStatus& command = app.commands[at];
      say("Cmd[{}]: {} -n {} -d {} -N {}, memory {}MB, type {}, nodes {}, cpus {}", at,
          command.program, command.pes, command.depth, command.pes_per_node,
          command.memory_per_pe / kMiB, kArchitecture, gang::nodes_of(places[at]).size(),
          gang::cpus_of(places[at]).size());
    }
  }

  static std::size_t command_at(const gang::AppStatus& app, unsigned pe) {
    std::size_t at = 0;
    while (at + 1 < app.commands.size() && pe >= app.commands[at].pes) pe -= app.commands[at++].pes;
    return at;
  }

  const gang::Snapshot& snapshot_;
  std::string_view title_;
  std::string_view tag_;
  unsigned count_ = 0;
  Lines lines_;
};

}  // namespace

std::string placed_detail(const gang::Snapshot& snapshot) {
  Detail detail(snapshot, "Application detail", "Ap");
  for (const gang::AppStatus& app : snapshot.launched) {
    detail.begin(app);
    detail.scheduling(app);
    detail.places("Placement", app);
  }
  for (const gang::Reservation& reservation : snapshot.reservations) {
    if (std::ranges::count(snapshot.launched, reservation.id, &gang::AppStatus::resid) == 0) {
      detail.begin(as_application(reservation));
      detail.places("Placement", {});
    }
  }
  return detail.text();
}

std::string pending_detail(const gang::Snapshot& snapshot) {
  Detail detail(snapshot, "Pending application detail", "Ap");
  for (const gang::AppStatus& app : snapshot.posted) {
    detail.begin(app);
    detail.scheduling(app);
  }
  return detail.text();
}

std::string reservation_detail(const gang::Snapshot& snapshot) {
  Detail detail(snapshot, "Reservation detail", "Res");
  for (const gang::Reservation& reservation : snapshot.reservations) {
    const gang::AppStatus app = as_application(reservation);
    detail.begin(app);
    detail.places("Reservation", app);
  }
  return detail.text();
}

}  // namespace psched::commands
