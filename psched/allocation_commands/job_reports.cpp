// The verbs of psched_job that only show something, as text and as JSON.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "config/spelling.h"
#include "kernel_iface/clock.h"
#include "psched/allocation_commands/daemon_timeout.h"
#include "psched/allocation_commands/job_verbs.h"
#include "psched/allocations/sessions.h"

namespace psched::allocation_commands {
namespace {

using Json = nlohmann::json;

pbsif::Resources resources_of(const protocol::JobReport& report) {
  pbsif::Resources resources;
  for (const auto& [name, value] : report.resources) {
    resources.add(fmt::format("{}=\"{}\"", name, value));
  }
  return resources;
}

std::string report_as_json(const protocol::JobReport& report) {
  Json limits = Json::object();
  for (const auto& [resource, limit] : resources_of(report).limits({})) {
    limits[std::string(name_of(resource))] = limit.value;
  }
  const Json used{{"msps", report.msps},
                  {"ssps", report.ssps},
                  {"mppe", report.mppe},
                  {"mppssp", report.mppssp}};
  const Json all{{"job", report.job},
                 {"interactive", report.interactive},
                 {"domain", report.domain},
                 {"sessions", report.sessions},
                 {"resources", report.resources},
                 {"limits", limits},
                 {"applications", report.applications},
                 {"used", used},
                 {"load", report.load},
                 {"peak_load", report.peak_load}};
  return all.dump() + '\n';
}

std::string listed(const auto& items) {
  return items.empty() ? "none" : fmt::format("{}", fmt::join(items, ","));
}

std::string or_none(const std::string& text) { return text.empty() ? "none" : text; }

std::string report_as_text(const protocol::JobReport& report) {
  return fmt::format(
      "Job {}, {}, with its commands in domain {}\n"
      "  Sessions:      {}\n"
      "  Resources:     {}\n"
      "  Applications:  {}\n"
      "  In use:        {}, which count as mppe={},mppssp={}\n",
      report.job, report.interactive ? "interactive" : "batch", report.domain,
      listed(report.sessions), or_none(resources_of(report).list()), listed(report.applications),
      describe(limits::Processors{report.msps, report.ssps}), report.mppe, report.mppssp);
}

}  // namespace

pbsif::AllocationTable JobVerbs::table() const {
  pbsif::AllocationReader reader(directory_.job_table());
  const pbsif::AllocationTable& table = reader.read();
  if (!reader.problem().empty()) throw Error("{}", reader.problem());
  return table;
}

std::string JobVerbs::query(const std::string& id, bool json) const {
  const auto report = client::Connection::open(directory_)
                          .ask<protocol::JobReport>(protocol::QueryJob{id}, kDaemonTimeout);
  return json ? report_as_json(report) : report_as_text(report);
}

std::string JobVerbs::list(bool json) const {
  constexpr std::string_view kRow = "{:<20} {:<6} {:>8} {:<16} {}\n";
  const pbsif::AllocationTable jobs = table();
  const auto processes = kernel::all_processes();
  Json rows = Json::array();
  std::string text = fmt::format(kRow, "Job", "Domain", "Age", "Live sessions", "Resources");
  for (const auto& [id, job] : jobs) {
    std::vector<int> live;
    for (const pbsif::Session& session : job.sessions) {
      if (allocations::lives(session, processes)) live.push_back(session.id);
    }
    const Duration age = kernel::now() - job.published;
    rows.push_back({{"job", id},
                    {"interactive", job.interactive},
                    {"domain", name_of(job.domain)},
                    {"age_s", to_seconds(age)},
                    {"live_sessions", live},
                    {"pending", name_of(job.pending)},
                    {"resources", job.resources.values()}});
    text += fmt::format(kRow, id, name_of(job.domain),
                        format_duration(std::chrono::floor<std::chrono::seconds>(age)),
                        listed(live), or_none(job.resources.list()));
  }
  if (json) return rows.dump() + '\n';
  return jobs.empty() ? "No jobs are published\n" : text;
}

}  // namespace psched::allocation_commands
