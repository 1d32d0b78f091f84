#include "psched/commands/psview/overview.h"

#include <algorithm>
#include <array>

#include "config/spelling.h"
#include "config/text.h"
#include "psched/commands/common/gpu_table.h"
#include "psched/commands/common/job_tables.h"
#include "psched/commands/common/snapshot_queries.h"
#include "psched/commands/common/times.h"
#include "psched/commands/psview/party_map.h"

namespace psched::commands {
namespace {

// A list that can be cut short between any two of its entries.
struct Section {
  std::string title;
  std::string headings;
  std::vector<Lines> entries;
  bool urgent = false;  // On a full screen it keeps its title, and has first call on the room.
  std::size_t shown = SIZE_MAX;

  Lines lines() const {
    const std::size_t count = std::min(shown, entries.size());
    if (entries.empty() || (count == 0 && !urgent)) return {};
    Lines lines{title};
    if (count < entries.size()) lines[0] += fmt::format(" ({} of {} shown)", count, entries.size());
    if (count > 0 && !headings.empty()) lines.push_back(headings);
    for (std::size_t at = 0; at < count; ++at) {
      lines.insert(lines.end(), entries[at].begin(), entries[at].end());
    }
    return lines;
  }
};

// Each row's remark follows it on its line, or beneath if there is no room and it is a new one.
Section section_of(std::string title, const Table& table, const Lines& notes, std::size_t width) {
  const Lines rows = table.lines();
  Section section{std::move(title), rows.front()};
  for (std::size_t at = 1; at < rows.size(); ++at) {
    const std::string_view note = notes.empty() ? std::string_view() : notes[at - 1];
    Lines& entry = section.entries.emplace_back(Lines{rows[at]});
    if (note.empty()) continue;
    if (width_of(rows[at]) + 2 + width_of(note) <= width) {
      entry.back().append(": ").append(note);
    } else if (at > 1 && note == notes[at - 2]) {
      entry.back().append(": the same");
    } else {
      std::ranges::move(wrapped(note, width, "      "), std::back_inserter(entry));
    }
  }
  return section;
}

Column if_used(std::string heading, Align align = Align::left) {
  return {.heading = std::move(heading), .align = align, .optional = true};
}

std::string left_cell(const gang::AppStatus& app) {
  const std::optional<Duration> left = time_left(app);
  return left ? short_duration(*left) : "";
}

// Nothing where it would only repeat the memory beside it.
std::string charge_cell(const gang::AppStatus& app) {
  constexpr std::array<std::string_view, names_of(gang::ChargeSource{}).size()> kSources{
      "guess", "-m", "siblings", "history", "image", "own"};
  const auto [bytes, source] = app.charge;
  if (bytes == 0 || (source == gang::ChargeSource::measurement && bytes < app.resident + kMiB))
    return "";
  return fmt::format("{} ({})", describe_size(bytes),
                     kSources.at(static_cast<std::size_t>(source)));
}

std::string estimate_cell(std::optional<Time> when, Time now) {
  return when ? "in " + short_duration(std::max(*when - now, Duration::zero())) : "";
}

// That a gang waits for its turn is what its state says already.
std::string launched_note(const gang::Snapshot& snapshot, const gang::AppStatus& app) {
  const bool plain = app.state == gang::AppState::migrating ||
                     (app.state == gang::AppState::waiting && takes_turns(snapshot, app.apid));
  std::string note = plain ? "" : app.reason;
  if (app.prime) return note.empty() ? "prime" : "prime; " + note;
  return note;
}

Section launched_section(const gang::Snapshot& snapshot, const Jobs& jobs, const AppLetters& keys,
                         Time now, const Screen& screen) {
  Table table({{"", Align::left, 1},
               {"Apid", Align::right},
               {"User"},
               {"PEs", Align::right},
               {"Nodes"},
               {"CPUs"},
               if_used("GPUs"),
               {"State", Align::left, 7},
               {"Slices", Align::right},
               {"Memory", Align::right},
               if_used("Charge", Align::right),
               if_used("Local", Align::right),
               if_used("Prio", Align::right),
               if_used("Mode"),
               if_used("Share", Align::right),
               if_used("Left", Align::right),
               if_used("Est. start", Align::right),
               if_used("Est. end", Align::right),
               {"Command"}});
  const std::size_t list_width = screen.height ? screen.width / 8 : SIZE_MAX;
  Lines notes;
  for (const gang::AppStatus& app : snapshot.launched) {
    if (is_in_array(app, jobs)) continue;
    const std::optional<gang::Treatment>& treatment = app.treatment;
    table.add({keys.draw(app.apid), std::to_string(number(app.apid)), app.user,
               std::to_string(pes_of(app)),
               clipped(format_ids(gang::nodes_of(app.places)), list_width),
               clipped(format_ids(gang::cpus_of(app.places)), list_width), format_id_list(app.gpus),
               std::string(name_of(app.state)), short_duration(app.in_slices),
               describe_size(app.resident), charge_cell(app),
               app.local_share ? percent(*app.local_share) : "",
               app.priority == 0 ? "" : std::to_string(app.priority),
               treatment ? mode_of(*treatment) : "",
               treatment && treatment->share ? percent(*treatment->share) : "", left_cell(app),
               estimate_cell(app.estimate.start, now), estimate_cell(app.estimate.finish, now),
               command_of(app)});
    notes.push_back(launched_note(snapshot, app));
  }
  return section_of("Launched", table, notes, screen.width);
}

Section posted_section(const gang::Snapshot& snapshot, const Jobs& jobs, Time now,
                       const Screen& screen) {
  Table table({{"Apid", Align::right, 6},
               {"User"},
               {"PEs", Align::right},
               if_used("GPUs", Align::right),
               {"Waited", Align::right},
               if_used("Prio", Align::right),
               if_used("Job"),
               if_used("Left", Align::right),
               if_used("Est. start", Align::right),
               if_used("Est. end", Align::right),
               {"Command"}});
  Lines notes;
  for (const gang::AppStatus& app : snapshot.posted) {
    if (is_in_array(app, jobs)) continue;
    table.add({std::to_string(number(app.apid)), app.user, std::to_string(pes_of(app)),
               app.gpus_wanted == 0 ? "" : std::to_string(app.gpus_wanted),
               short_duration(now - app.posted),
               app.priority == 0 ? "" : std::to_string(app.priority), app.job, left_cell(app),
               estimate_cell(app.estimate.start, now), estimate_cell(app.estimate.finish, now),
               command_of(app)});
    notes.push_back(app.reason);
  }
  return section_of("Posted", table, notes, screen.width);
}

Section jobs_section(const gang::Snapshot& snapshot, const JobListing& listing,
                     const AppLetters& keys, const Screen& screen) {
  constexpr std::size_t kMostLetters = 8;
  if (!listing.trouble.empty()) {
    return {kJobsTitle, "", {wrapped(why_unlisted(listing), screen.width, "  ")}};
  }
  // An array's applications have no lines of their own, so its line explains their letters.
  std::map<Apid, std::string> letters;
  for (const gang::AppStatus& app : snapshot.launched) {
    if (!is_in_array(app, listing.jobs)) continue;
    letters[app.task.value().job] += keys.draw(app.apid);
  }
  const AnnotatedTable rows =
      job_table(listing.jobs, [&](Apid job) { return clipped(letters[job], kMostLetters); });
  return section_of(kJobsTitle, rows.table, rows.notes, screen.width);
}

Section moves_section(const gang::Snapshot& snapshot, const AppLetters& keys) {
  constexpr std::size_t kBar = 16;
  Section section{"Migrating"};
  for (const gang::AppStatus& app : snapshot.launched) {
    if (!app.move) continue;
    const double share = std::min(1.0, share_of(app.move->moved, app.move->total));
    const std::string done(static_cast<std::size_t>(share * kBar), '#');
    section.entries.push_back(
        {fmt::format("{} {:>4} [{:.<{}}] nodes {}", keys.draw(app.apid), number(app.apid), done,
                     kBar, describe_move(*app.move))});
  }
  return section;
}

// Left out while it would say only that one user has the machine.
Section users_section(const gang::Snapshot& snapshot, const Screen& screen) {
  std::vector<gang::UserStatus> users = snapshot.users;
  const auto sharing = std::ranges::count_if(users, [](const auto& user) { return !!user.share; });
  if (sharing < 2 &&
      std::ranges::all_of(users, [](const auto& user) { return user.weight == 1; })) {
    return {};
  }
  // A full screen keeps the first.
  std::ranges::stable_sort(users, std::greater(), [](const gang::UserStatus& user) {
    return std::pair(user.share.value_or(-1), user.past_use_seconds);
  });
  Table table({{"", Align::left, 1},
               {"User"},
               {"Weight", Align::right},
               {"Share", Align::right},
               {"CPUs", Align::right},
               {"Past use", Align::right}});
  std::map<UserId, unsigned> cpus = launched_cpus(snapshot);
  for (const gang::UserStatus& user : users) {
    table.add({"", printable(user.user), fmt::format("{:g}", user.weight),
               user.share ? percent(*user.share) : "-", std::to_string(cpus[user.uid]),
               short_seconds(user.past_use_seconds)});
  }
  return section_of("Users", table, {}, screen.width);
}

Section outside_section(const gang::Snapshot& snapshot, const Screen& screen) {
  Table table(
      {{"Pid", Align::right, 6}, {"User"}, {"Load", Align::right}, {"Controlled"}, {"Command"}});
  for (const gang::OutsideProcess& process : snapshot.outside) {
    const char* controlled = process.controlled ? "yes" : "no";
    table.add({std::to_string(process.pid), printable(process.user),
               fmt::format("{:.2f}", process.load),
               process.apid ? fmt::format("as {}", *process.apid) : controlled,
               printable(process.command)});
  }
  return section_of("Outside psched", table, {}, screen.width);
}

Section gpus_section(const gang::Snapshot& snapshot, Time now, const Screen& screen) {
  const AnnotatedTable rows = gpu_table(snapshot.gpus, now);
  return section_of("GPUs", rows.table, rows.notes, screen.width);
}

std::string labels_of(const gang::NodeStatus& node) {
  std::vector<std::string> labels(node.attributes.labels.begin(), node.attributes.labels.end());
  std::erase(labels, "");
  return joined(labels, ",");
}

Section nodes_section(const gang::Snapshot& snapshot, const Screen& screen) {
  Table table({{"Nid", Align::right, 6},
               {"State"},
               {"CPUs"},
               {"Apps", Align::right},
               {"Memory", Align::right},
               {"Charged", Align::right},
               if_used("Reserved", Align::right),
               {"Outside", Align::right},
               if_used("Role"),
               if_used("Partition"),
               if_used("Labels")});
  const std::map<Nid, NodeUse> use = node_use(snapshot);
  Lines notes;
  for (const gang::NodeStatus& node : snapshot.nodes) {
    const gang::NodeRole role = node.attributes.role;
    table.add({std::to_string(node.nid), std::string(name_of(node.attributes.state)),
               node.cpus.empty() ? "none" : format_ids(CpuSet::of(node.cpus)),
               std::to_string(use.at(node.nid).apids.size()), describe_size(node.memory),
               describe_size(node.memory_charged),
               node.memory_reserved == 0 ? "" : describe_size(node.memory_reserved),
               percent(outside_load_of(node)),
               std::string(role == gang::NodeRole::any ? "" : name_of(role)), node.partition,
               labels_of(node)});
    notes.push_back(describe_drain(node));
  }
  return section_of("Nodes", table, notes, screen.width);
}

Section reservations_section(const gang::Snapshot& snapshot, const Screen& screen) {
  Table table({{"ResId", Align::right, 6}, {"User"}, {"Nodes"}, {"For"}});
  for (const gang::Reservation& reservation : snapshot.reservations) {
    table.add({std::to_string(number(reservation.id)), reservation.user,
               format_ids(gang::nodes_of(reservation.places)),
               fmt::format("{} {} {}", counted(reservation.request.pes(), "PE"),
                           reservation.promised_until ? "promised to" : "of",
                           reservation.job.empty() ? "a batch job" : "job " + reservation.job)});
  }
  for (const gang::Booking& booking : snapshot.bookings) {
    table.add({std::to_string(number(booking.id)), booking.user, format_ids(booking.nodes),
               fmt::format("{} to {}", local_time(booking.start), local_time(booking.end))});
  }
  return section_of("Reservations", table, {}, screen.width);
}

Section notes_section(const gang::Snapshot& snapshot, const Screen& screen) {
  Section section{"Notes"};
  for (const std::string& caveat : snapshot.caveats) {
    Lines& entry = section.entries.emplace_back(wrapped(caveat, screen.width, "  "));
    if (!entry.empty()) entry.front().front() = '-';
  }
  return section;
}

Lines headline(const gang::Snapshot& snapshot, Time now) {
  std::size_t cpus = 0;
  for (const gang::NodeStatus& node : snapshot.nodes) cpus += node.cpus.size();
  return {fmt::format("{}: {}{} back end, {} slices{}, up {}", snapshot.host,
                      snapshot.personal ? "personal daemon, " : "", snapshot.backend,
                      format_duration(snapshot.slice), snapshot.slice_is_tuned ? " (tuned)" : "",
                      short_duration(now - snapshot.up_since)),
          fmt::format("{}, {}{}; {} launched, {} posted", counted(snapshot.nodes.size(), "node"),
                      counted(cpus, "CPU"),
                      snapshot.gpus.empty() ? "" : ", " + counted(snapshot.gpus.size(), "GPU"),
                      snapshot.launched.size(), snapshot.posted.size())};
}

Section urgent(Section section) {
  section.urgent = true;
  return section;
}

struct Page {
  Lines headline;
  Lines map;
  std::vector<Section> sections;
  bool spaced = true;

  Lines lines() const {
    Lines page = headline;
    const auto append = [&](const Lines& block) {
      if (spaced && !block.empty()) page.emplace_back();
      page.insert(page.end(), block.begin(), block.end());
    };
    append(map);
    for (const Section& section : sections) append(section.lines());
    return page;
  }

  // The next entry goes to the shortest urgent section that it fits in; the others get what is
  // left.
  void shrink_to(std::size_t height) {
    spaced = false;
    std::vector<Section*> growing;
    for (Section& section : sections) {
      section.shown = 0;
      growing.push_back(&section);
    }
    while (!growing.empty()) {
      const auto next = std::ranges::min_element(growing, {}, [](const Section* section) {
        return std::pair(!section->urgent, section->lines().size());
      });
      if (++(*next)->shown > (*next)->entries.size() || lines().size() > height) {
        --(*next)->shown;
        growing.erase(next);
      }
    }
  }
};

}  // namespace

Lines overview(const gang::Snapshot& snapshot, Time now, const Screen& screen,
               const JobListing& listing) {
  constexpr std::size_t kTallestMap = 80;
  const AppLetters keys(snapshot, screen.colour);
  const std::size_t map_height = screen.height ? *screen.height / 2 : kTallestMap;
  Page page{headline(snapshot, now),
            party_map(snapshot, keys, screen.width, map_height),
            {urgent(moves_section(snapshot, keys)),
             urgent(launched_section(snapshot, listing.jobs, keys, now, screen)),
             urgent(posted_section(snapshot, listing.jobs, now, screen)),
             urgent(jobs_section(snapshot, listing, keys, screen)),
             urgent(gpus_section(snapshot, now, screen)), users_section(snapshot, screen),
             outside_section(snapshot, screen), nodes_section(snapshot, screen),
             reservations_section(snapshot, screen), notes_section(snapshot, screen)}};
  if (!screen.height) return page.lines();

  if (page.lines().size() > *screen.height) page.shrink_to(*screen.height);
  Lines lines = page.lines();
  lines.resize(std::min(lines.size(), *screen.height));
  for (std::string& line : lines) line = clipped(line, screen.width);
  return lines;
}

}  // namespace psched::commands
