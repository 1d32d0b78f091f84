// The table's bytes: a line "psched-jobs VERSION CHECKSUM", then one line of tab-separated fields
// for each job. Version 2 adds four fields to a row, and three to a session that is a step.
#include "pbsif/job_table.h"

#include <algorithm>
#include <iterator>

#include "config/error.h"
#include "config/hash.h"
#include "config/spelling.h"
#include "config/text.h"

namespace psched::pbsif {
namespace {

constexpr std::string_view kTableMagic = "psched-jobs";
constexpr std::string_view kTableVersion = "2";

std::string checksum(std::string_view rows) { return fmt::format("{:016x}", stable_hash(rows)); }

Session decode_session(std::string_view text) {
  const auto fields = split(text, ':');
  if (fields.size() != 3 && fields.size() != 6) throw Error("it is damaged");
  Session session{.id = static_cast<int>(parse_integer(fields[0])),
                  .leader_started = static_cast<std::uint64_t>(parse_integer(fields[1])),
                  .serial = static_cast<std::uint64_t>(parse_integer(fields[2]))};
  if (fields.size() == 6) {
    session.step = {std::string(fields[3]), static_cast<unsigned>(parse_integer(fields[4])),
                    parse_bool(fields[5])};
  }
  return session;
}

void decode_row(std::string_view row, AllocationTable& table) {
  const auto fields = split(row, '\t');
  if (fields.size() != 6 && fields.size() != 10) throw Error("it is damaged");
  const auto domain = enum_named<limits::Domain>(fields[2]);
  if (!domain) throw Error("it is damaged");
  Allocation& job = table[std::string(fields[0])];
  job.interactive = parse_bool(fields[1]);
  job.domain = *domain;
  job.published = Time(Duration(parse_integer(fields[3])));
  job.resources.add(fields[4]);
  for (const auto text : split_blanks(fields[5])) job.sessions.push_back(decode_session(text));
  if (fields.size() == 6) return;

  if (!fields[6].empty()) job.owner = static_cast<UserId>(parse_integer(fields[6]));
  for (const auto mark : split_blanks(fields[7])) job.marks.push_back(parse_integer(mark));
  job.ncpus = static_cast<unsigned>(parse_integer(fields[8]));
  const auto pending = enum_named<Pending>(fields[9]);
  if (!pending) throw Error("it is damaged");
  job.pending = *pending;
}

std::string encode_row(const std::string& id, const Allocation& job) {
  std::string row = fmt::format("{}\t{}\t{}\t{}\t{}\t", id, job.interactive, name_of(job.domain),
                                job.published.time_since_epoch().count(), job.resources.list());
  for (const Session& session : job.sessions) {
    row += fmt::format("{}:{}:{}", session.id, session.leader_started, session.serial);
    if (const auto& step = session.step) {
      row += fmt::format(":{}:{}:{}", step->name, step->tasks, step->spanning);
    }
    row += ' ';
  }
  row += fmt::format("\t{}\t", job.owner ? std::to_string(*job.owner) : "");
  for (const std::uint64_t mark : job.marks) row += fmt::format("{} ", mark);
  return row + fmt::format("\t{}\t{}\n", job.ncpus, name_of(job.pending));
}

void check_header(std::string_view bytes) {
  const std::size_t end = bytes.find('\n');
  const auto header = split(bytes.substr(0, end), ' ');
  if (end == std::string_view::npos || header.size() < 3 || header[0] != kTableMagic) {
    throw Error("it is damaged");
  }
  if (header[1] != "1" && header[1] != kTableVersion) {
    throw Error("it is of version {}, and this release reads up to version {}",
                printable(header[1]), kTableVersion);
  }
  if (header[2] != checksum(bytes.substr(end + 1))) throw Error("it is damaged");
}

std::vector<std::string_view> sorted_rows(std::string_view bytes) {
  std::vector<std::string_view> rows = split(bytes.substr(bytes.find('\n') + 1), '\n');
  std::erase(rows, "");
  if (!std::ranges::is_sorted(rows)) std::ranges::sort(rows);
  return rows;
}

bool is_slurm_number(std::string_view text) {
  constexpr std::size_t kMostDigits = 10;
  return !text.empty() && text.size() <= kMostDigits &&
         text.find_first_not_of("0123456789") == std::string_view::npos;
}

}  // namespace

bool Session::continues_as(const Session& seen) const {
  // While any process is in a session its id is given to no other, so a leader that is not ours
  // leads a new session. With the leader gone, only the serial number can tell.
  const bool same_leader = seen.leader_started == 0 || seen.leader_started == leader_started;
  const bool same_serial = serial == 0 || seen.serial == 0 || seen.serial == serial;
  return seen.id == id && same_leader && same_serial;
}

void check_job_id(std::string_view id) {
  constexpr std::size_t kLongest = 300;  // PBS's are a number and a host's name.
  if (id.empty() || id.size() > kLongest || id.find(' ') != std::string_view::npos ||
      printable(id) != id) {
    throw Error("'{}' is not a job id; give one word of at most {} characters, such as 5.sdb",
                printable(id.substr(0, kLongest)), kLongest);
  }
}

std::optional<std::uint64_t> slurm_job_of(std::string_view step, std::string_view job) {
  if (!is_slurm_number(job) || !step.starts_with(fmt::format("{}.", job)) ||
      !is_slurm_number(step.substr(job.size() + 1))) {
    return std::nullopt;
  }
  return parse_integer(job);
}

std::string encode_table(const AllocationTable& table) {
  std::string rows;
  for (const auto& [id, job] : table) rows += encode_row(id, job);
  return fmt::format("{} {} {}\n{}", kTableMagic, kTableVersion, checksum(rows), rows);
}

AllocationTable decode_table(std::string_view bytes) {
  AllocationTable table;
  decode_changes(table, "", bytes);
  return table;
}

void decode_changes(AllocationTable& table, std::string_view before, std::string_view bytes) {
  check_header(bytes);
  const auto old_rows = sorted_rows(before);
  const auto new_rows = sorted_rows(bytes);
  std::vector<std::string_view> come;
  std::vector<std::string_view> gone;
  std::ranges::set_difference(new_rows, old_rows, std::back_inserter(come));
  std::ranges::set_difference(old_rows, new_rows, std::back_inserter(gone));
  AllocationTable added;
  for (const std::string_view row : come) decode_row(row, added);
  for (const std::string_view row : gone) table.erase(std::string(row.substr(0, row.find('\t'))));
  table.merge(added);
}

}  // namespace psched::pbsif
