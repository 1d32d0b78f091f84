// The table's bytes: a line "psched-jobs VERSION CHECKSUM", then one line of tab-separated fields
// for each job.
#include "pbsif/job_table.h"

#include "config/error.h"
#include "config/hash.h"
#include "config/spelling.h"
#include "config/text.h"

namespace psched::pbsif {
namespace {

constexpr std::string_view kTableMagic = "psched-jobs";
constexpr std::string_view kTableVersion = "1";

std::string checksum(std::string_view rows) { return fmt::format("{:016x}", stable_hash(rows)); }

Session decode_session(std::string_view text) {
  const auto fields = split(text, ':');
  if (fields.size() != 3) throw Error("it is damaged");
  return {.id = static_cast<int>(parse_integer(fields[0])),
          .leader_started = static_cast<std::uint64_t>(parse_integer(fields[1])),
          .serial = static_cast<std::uint64_t>(parse_integer(fields[2]))};
}

void decode_row(std::string_view row, JobTable& table) {
  const auto fields = split(row, '\t');
  const auto domain = fields.size() == 6 ? enum_named<limits::Domain>(fields[2]) : std::nullopt;
  if (!domain) throw Error("it is damaged");
  Job& job = table[std::string(fields[0])];
  job.interactive = parse_bool(fields[1]);
  job.domain = *domain;
  job.published = Time(Duration(parse_integer(fields[3])));
  job.resources.add(fields[4]);
  for (const auto text : split_blanks(fields[5])) job.sessions.push_back(decode_session(text));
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

std::string encode_table(const JobTable& table) {
  std::string rows;
  for (const auto& [id, job] : table) {
    rows += fmt::format("{}\t{}\t{}\t{}\t{}\t", id, job.interactive, name_of(job.domain),
                        job.published.time_since_epoch().count(), job.resources.list());
    for (const Session& session : job.sessions) {
      rows += fmt::format("{}:{}:{} ", session.id, session.leader_started, session.serial);
    }
    rows += '\n';
  }
  return fmt::format("{} {} {}\n{}", kTableMagic, kTableVersion, checksum(rows), rows);
}

JobTable decode_table(std::string_view bytes) {
  const std::size_t end = bytes.find('\n');
  const auto header = split(bytes.substr(0, end), ' ');
  if (end == std::string_view::npos || header.size() < 3 || header[0] != kTableMagic) {
    throw Error("it is damaged");
  }
  if (header[1] != kTableVersion) {
    throw Error("it is of version {}, and this release reads version {}", printable(header[1]),
                kTableVersion);
  }
  const std::string_view rows = bytes.substr(end + 1);
  if (header[2] != checksum(rows)) throw Error("it is damaged");
  JobTable table;
  for (const std::string_view row : split(rows, '\n')) {
    if (!row.empty()) decode_row(row, table);
  }
  return table;
}

}  // namespace psched::pbsif
