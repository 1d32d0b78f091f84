#include "psched/sim/traces/records.h"

#include <algorithm>
#include <ctime>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"
#include "psched/sim/traces/formats.h"

namespace psched::sim {
namespace {

using Names = std::initializer_list<std::string_view>;

bool has_any(const Row& row, Names names) {
  return std::ranges::any_of(names, [&](std::string_view name) { return row.contains(name); });
}

// The first of these columns that has a value, read by `parse`.
template <class Parse>
auto value_of(const Row& row, Names names, Parse parse) -> std::optional<decltype(parse(""))> {
  const Names unknown{"",          "unknown",         "none",       "n/a",    "null",
                      "unlimited", "partition_limit", "partition+", "invalid"};
  for (const std::string_view name : names) {
    const auto found = row.find(name);
    if (found == row.end() || std::ranges::count(unknown, lowered(found->second)) > 0) continue;
    try {
      return parse(found->second);
    } catch (const Error& error) {
      throw Error("column {}: {}", name, error.what());
    }
  }
  return std::nullopt;
}

std::string as_text(std::string_view text) { return std::string(text); }
Duration as_seconds(std::string_view text) { return from_seconds(parse_real(text)); }
Duration as_minutes(std::string_view text) { return from_seconds(60 * parse_real(text)); }
unsigned as_cpu_list(std::string_view text) { return parse_ids<CpuSet>(text).size(); }

// sacct writes 2048 as 2K.
unsigned as_count(std::string_view text) {
  if (!text.ends_with('K')) return to_width(parse_real(text));
  return to_width(1024 * parse_real(text.substr(0, text.size() - 1)));
}

// Slurm's "[days-][hours:]minutes:seconds".
Duration as_slurm_span(std::string_view text) {
  constexpr double kDay = 24 * 3600;
  const std::size_t dash = text.find('-');
  if (text.find(':') == std::string_view::npos) {
    throw Error("'{}' is not a time such as 1-02:30:00", excerpt(text));
  }
  if (dash == std::string_view::npos) return parse_duration(text);
  std::string clock(text.substr(dash + 1));
  // From ten days on, sacct's padded layout has no room for the seconds.
  if (constexpr std::string_view kWhole = "00:00:00"; clock.ends_with('+')) {
    clock.pop_back();
    clock += kWhole.substr(std::min(clock.size(), kWhole.size()));
  }
  return from_seconds(kDay * parse_real(text.substr(0, dash))) + parse_duration(clock);
}

// ISO 8601, or seconds since 1970. With no offset it is read as UTC: only differences matter.
Duration as_timestamp(std::string_view text) {
  if (text.find_first_not_of("0123456789.") == std::string_view::npos) {
    if (const Duration since = as_seconds(text); since > std::chrono::years(1)) return since;
    throw Error("'{}' may be a spreadsheet's count of days; write it as in 2024-05-02T08:46:21",
                excerpt(text));
  }
  std::string iso_text(text);
  std::ranges::replace(iso_text, ' ', 'T');
  std::tm parts{};
  const char* rest = strptime(iso_text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  double fraction = 0;
  if (rest != nullptr && *rest == '.') {
    char* end = nullptr;
    fraction = std::strtod(rest, &end);
    rest = end;
  }
  if (rest != nullptr && *rest != '\0') rest = strptime(rest, "%z", &parts);
  if (rest == nullptr || *rest != '\0') {
    throw Error(
        "'{}' is not a moment such as 2024-05-02T08:46:21; run sacct with SLURM_TIME_FORMAT unset",
        excerpt(text));
  }
  const long offset = parts.tm_gmtoff;
  return from_seconds(static_cast<double>(timegm(&parts) - offset)) + from_seconds(fraction);
}

std::optional<Duration> run_time(const Row& row) {
  if (auto run = value_of(row, {"in_slices_s", "elapsedraw"}, as_seconds)) return run;
  if (auto run = value_of(row, {"elapsed"}, as_slurm_span)) return run;
  const auto start = value_of(row, {"start"}, as_timestamp);
  const auto end = value_of(row, {"end"}, as_timestamp);
  return start && end ? std::optional(*end - *start) : std::nullopt;
}

std::optional<Duration> time_limit(const Row& row) {
  if (auto limit = value_of(row, {"time_limit_s"}, as_seconds)) return limit;
  if (auto limit = value_of(row, {"timelimitraw"}, as_minutes)) return limit;
  return value_of(row, {"timelimit"}, as_slurm_span);
}

unsigned width(const Row& row) {
  unsigned cpus = row.contains("apid") ? value_of(row, {"cpus"}, as_cpu_list).value_or(0) : 0;
  for (const std::string_view name : {"alloccpus", "ncpus", "reqcpus", "pes"}) {
    if (cpus == 0) cpus = value_of(row, {name}, as_count).value_or(0);
  }
  return cpus;
}

// sacct's ReqMem is the job's, or with an n each node's, or with a c each CPU's. It is "0?" where
// sacct does not know.
std::optional<Bytes> memory_per_cpu(const Row& row) try {
  const double cpus = std::max(1U, width(row));
  if (const auto peak = value_of(row, {"peak_memory_bytes"}, parse_real))
    return to_memory_per_cpu(*peak / cpus);
  std::string asked = lowered(value_of(row, {"reqmem"}, as_text).value_or("0"));
  double times = 1 / cpus;
  if (asked.ends_with('c')) times = 1;
  if (asked.ends_with('n')) times *= value_of(row, {"nnodes", "allocnodes"}, as_count).value_or(1);
  if (asked.ends_with('c') || asked.ends_with('n')) asked.pop_back();
  return to_memory_per_cpu(static_cast<double>(parse_size(asked, kMiB)) * times);
} catch (const Error&) {
  return std::nullopt;
}

std::string_view reason_to_skip(const Row& row, std::string_view state) {
  const auto lacks = [&](Names names) {
    return has_any(row, names) && !value_of(row, names, as_timestamp);
  };
  if (lacks({"submit", "posted"})) return "no submit time";
  if (lacks({"start", "started"}) || state == "pending") return "never started";
  if (lacks({"end", "ended"}) || state == "running" || state == "suspended") return "still running";
  return {};
}

RowKind kind_of(const Row& row) {
  if (has_any(row, {"apid", "posted"})) return RowKind::job;
  RowKind kind = RowKind::unknown;
  for (const std::string_view name : {"user", "uid", "group", "timelimit", "timelimitraw"}) {
    const auto found = row.find(name);
    if (found == row.end()) continue;
    if (!found->second.empty()) return RowKind::job;
    kind = RowKind::step;
  }
  // Some releases give a step its job's partition, so only a blank one tells.
  const auto partition = row.find("partition");
  return partition != row.end() && partition->second.empty() ? RowKind::step : kind;
}

}  // namespace

std::optional<std::string> missing_column(const Row& row) {
  const auto lacking = [](std::string_view what) {
    return fmt::format(
        "there is no column for {}; write the file with psview --history --csv, or with {}", what,
        kGoodSacct);
  };
  if (!has_any(row, {"submit", "posted"})) return lacking("the time of submission");
  if (!has_any(row, {"alloccpus", "ncpus", "reqcpus", "pes", "cpus"}))
    return lacking("the number of CPUs");
  if (!has_any(row, {"in_slices_s", "elapsedraw", "elapsed"}) &&
      !(row.contains("start") && row.contains("end")))
    return lacking("the run time");
  return std::nullopt;
}

std::string id_of(const Row& row) {
  const std::string id = value_of(row, {"jobid", "jobidraw", "apid"}, as_text).value_or("");
  return id.ends_with('+') ? value_of(row, {"jobidraw"}, as_text).value_or(id) : id;
}

bool has_step_id(const Row& row) {
  const std::string id = id_of(row);
  return id.find_first_not_of(".0", id.find('.')) != std::string::npos;
}

Record record_of(const Row& row) {
  const std::string state = lowered(value_of(row, {"state"}, as_text).value_or(""));
  return {
      .job = {.id = id_of(row),
              .user = value_of(row, {"user", "uid"}, as_text).value_or(""),
              .submitted = value_of(row, {"submit", "posted"}, as_timestamp).value_or(Duration{}),
              .run = run_time(row).value_or(Duration{}),
              .estimate = time_limit(row),
              .cpus = width(row),
              .memory_per_cpu = memory_per_cpu(row),
              .program = value_of(row, {"command"}, as_text).value_or("")},
      .cluster = value_of(row, {"cluster"}, as_text).value_or(""),
      .kind = kind_of(row),
      .from_history = row.contains("apid"),
      .requeued = state == "requeued" || state == "resizing",
      .started = value_of(row, {"start", "started"}, as_timestamp),
      .skipped_for = reason_to_skip(row, state)};
}

}  // namespace psched::sim
