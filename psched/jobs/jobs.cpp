#include "psched/jobs/jobs.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"
#include "kernel_iface/descriptor.h"
#include "psched/jobs/membership.h"
#include "psched/jobs/sessions.h"

namespace psched::jobs {
namespace {

using limits::Domain;
using limits::Limit;
using limits::Limits;
using limits::ProcessorLimit;
using limits::Processors;
using limits::Resource;

// Where a limit goes, if it is one that the shepherd sets.
std::optional<protocol::ProcessLimit>* slot_for(Resource resource, protocol::ProcessLimits& all) {
  switch (resource) {
    case Resource::pmppt:
      return &all.cpu_time;
    case Resource::mppfile:
      return &all.file_size;
    case Resource::pmppvmem:
      return &all.virtual_memory;
    case Resource::core:
      return &all.core_size;
    default:
      return nullptr;
  }
}

Limits asked_for(const Applicant& applicant) {
  Limits asked;
  if (applicant.cpu_time) {
    const auto seconds = std::chrono::ceil<std::chrono::seconds>(*applicant.cpu_time).count();
    asked[Resource::pmppt] = {static_cast<std::uint64_t>(std::max<long>(seconds, 1)), "aprun -t"};
  }
  if (applicant.core_size) asked[Resource::core] = {*applicant.core_size, "aprun -c"};
  return asked;
}

void put_in_force(const Limits& limits, Terms& terms) {
  for (const auto& [resource, limit] : limits) {
    const protocol::ProcessLimit named{limit.value, describe(resource, limit)};
    if (auto* slot = slot_for(resource, terms.limits)) *slot = named;
    if (resource == Resource::pmppmem) terms.resident = named;
    if (limit.value == RLIM_INFINITY) continue;
    terms.listed.push_back(
        {std::string(name_of(resource)), format_amount(resource, limit.value), limit.source});
  }
}

void limit_time(const gang::Request& request, const limits::Rules& rules, Terms& terms) {
  using limits::Rule;
  const auto span = [](const auto& rule) { return std::chrono::seconds(rule->second.value); };
  const auto longest = rules.find(Rule::max_time);
  if (request.time && longest != rules.end() && *request.time > span(longest)) {
    throw Error("--time {} is past the limit {}; lower it, or ask for a higher limit",
                format_duration(*request.time), describe(longest->first, longest->second));
  }
  auto given = rules.find(Rule::default_time);
  if (given == rules.end() || (longest != rules.end() && span(longest) < span(given)))
    given = longest;
  if (request.time || given == rules.end()) return;
  const auto& [rule, limit] = *given;
  terms.time = span(given);
  terms.time_source = describe(rule, limit);
  terms.listed.push_back(
      {std::string(name_of(rule)), format_amount(rule, limit.value), limit.source});
}

// No process may use more than pmppmem, so claiming more would only keep it from others.
Bytes charged_per_pe(const gang::Part& part, const Terms& terms) {
  return terms.resident ? std::min(part.memory_per_pe, terms.resident->value) : part.memory_per_pe;
}

std::string_view fewer_held(const gang::Request& request) {
  return request.exclusive ? "drop -F exclusive, which takes whole nodes"
                           : "name fewer CPUs with -cc";
}

limits::Person person_of(const Applicant& applicant) {
  return {applicant.user, applicant.groups, applicant.uid};
}

}  // namespace

void apply(const Terms& terms, gang::Posting& posting) {
  if (terms.time) posting.request.time = terms.time;
  posting.time_source = terms.time_source;
  std::vector<gang::Part>& parts = posting.request.parts;
  const auto in_full = [&](const gang::Part& part) {
    return charged_per_pe(part, terms) == part.memory_per_pe;
  };
  if (std::ranges::all_of(parts, in_full)) return;
  for (gang::Part& part : parts)
    posting.memory_as_given.push_back(
        std::exchange(part.memory_per_pe, charged_per_pe(part, terms)));
}

limits::Database load_limits(const std::string& path) {
  if (path.empty()) return {};
  struct stat file {};
  if (stat(path.c_str(), &file) != 0) throw_errno("cannot read the limits file {}", path);
  // Reading a pipe or a device could hang the daemon.
  if (!S_ISREG(file.st_mode)) throw Error("the limits file {} is not a plain file", path);
  return limits::Database::parse(kernel::read_file(path), path);
}

void Jobs::configure(const Settings& settings) {
  database_ = load_limits(settings.limits_file);
  queue_limits_ = static_cast<limits::QueueLimits>(settings.use_queue_limits);
  ssps_per_msp_ = static_cast<unsigned>(settings.ssps_per_msp);
  read_table();
}

void Jobs::read_table() {
  const pbsif::JobTable& table = table_.read();
  std::erase_if(peak_loads_, [&](const auto& peak) { return !table.contains(peak.first); });
}

std::optional<bool> Jobs::missed_suspension(const std::string& job) const {
  const pbsif::JobTable& table = table_.read();
  const auto found = table.find(job);
  if (found == table.end() || found->second.pending == pbsif::Pending::nothing) return std::nullopt;
  return found->second.pending == pbsif::Pending::suspend;
}

Terms Jobs::terms(const Applicant& applicant) const {
  const bool limited = queue_limits_ != limits::QueueLimits::ignored;
  const pbsif::JobTable& table = table_.read();
  Membership member = find_by_session(table, applicant.ancestry);
  if (member.row == nullptr && limited && !applicant.ancestry.empty()) {
    member = find_by_mark(table, applicant.ancestry[0].id.pid, applicant.uid);
  }

  Terms terms{.cpus_held = applicant.cpus_held};
  if (applicant.task) {
    terms.spanning_job =
        check_step(member, applicant.uid, *applicant.task, applicant.request.pes());
  }
  Limits of_job;
  auto origin = limits::Origin::login;
  if (limited) terms.warning = table_.problem();
  if (limited && member.row != nullptr) {
    const auto& [id, job] = *member.row;
    terms.job = id;
    of_job = job.resources.limits("job " + id);
    terms.job_limit = ProcessorLimit::of(of_job);
    terms.job_ncpus = job.ncpus;
    origin = job.interactive ? limits::Origin::interactive_job : limits::Origin::batch_job;
  }
  const bool foreground = !applicant.ancestry.empty() && applicant.ancestry[0].in_foreground();
  const Domain domain = application_domain(queue_limits_, origin, foreground);
  terms.domain = name_of(domain);

  // Putting a command in the background lifts no limit that BA is silent on.
  const bool at_terminal = origin == limits::Origin::login && !applicant.ancestry.empty() &&
                           applicant.ancestry[0].has_terminal();
  const auto [of_user, rules] = database_.find(
      domain, person_of(applicant), at_terminal ? std::optional(Domain::IA) : std::nullopt);
  // Each pair of processor limits is checked whole: mppe means more beside a larger mppssp.
  check_processors(applicant.request, terms, of_job);
  check_processors(applicant.request, terms, of_user);
  const Processors wanted = processors_of(applicant.request, terms);
  if (terms.job_ncpus > 0) {
    if (load_of(wanted) > terms.job_ncpus) {
      throw Error(
          "it needs {}, but the limit ncpus={} from job {} allows no more than that; {}, or ask "
          "for more ncpus",
          counted(load_of(wanted), "SSP"), terms.job_ncpus, terms.job,
          demand_of(applicant.request, terms).fewer_cpus);
    }
    terms.listed.push_back({"ncpus", std::to_string(terms.job_ncpus), "job " + terms.job});
  }

  if (member.row != nullptr) lift_command_limits(applicant, terms.limits);
  put_in_force(lesser(lesser(of_job, of_user), asked_for(applicant)), terms);
  limit_time(applicant.request, rules, terms);
  check_within(database_.quotas(person_of(applicant)), demand_of(applicant.request, terms));
  return terms;
}

Processors Jobs::processors_of(const gang::Request& request, const Terms& terms) const {
  const Processors asked = pbsif::processors_of(request);
  if (terms.cpus_held <= load_of(asked)) return asked;
  if (request.msp) return {.msps = (terms.cpus_held + ssps_per_msp_ - 1) / ssps_per_msp_};
  return {.ssps = terms.cpus_held};
}

limits::Demand Jobs::demand_of(const gang::Request& request, const Terms& terms) const {
  limits::Demand demand{.cpus = load_of(processors_of(request, terms))};
  for (const gang::Part& part : request.parts)
    demand.memory += part.pes * charged_per_pe(part, terms);
  if (terms.cpus_held > load_of(pbsif::processors_of(request)))
    demand.fewer_cpus = fewer_held(request);
  return demand;
}

void Jobs::check_processors(const gang::Request& request, const Terms& terms,
                            const Limits& limits) const {
  const Processors wanted = processors_of(request, terms);
  const auto limit = ProcessorLimit::of(limits);
  if (limit.allows(wanted, ssps_per_msp_)) return;
  const bool msp = wanted.msps > 0;
  const std::uint64_t most =
      msp ? *limit.mppe : limit.mppe.value_or(0) * ssps_per_msp_ + limit.mppssp.value_or(0);
  const Limit& binding = limits.at(limit.mppe ? Resource::mppe : Resource::mppssp);
  throw Error("it needs {}, but the limit {} from {} allows {}; {}", describe(wanted),
              describe(limit), binding.source, counted(most, msp ? "MSP" : "SSP"),
              most == 0 ? "ask for a higher limit"
                        : fmt::format("{}, or ask for a higher limit",
                                      demand_of(request, terms).fewer_cpus));
}

// aprun inherits its session's command limits, which are not meant for its application. A user
// can set a soft limit to match, but gains nothing: it is lifted only as far as ulimit could, and
// the application's own limits then replace it.
void Jobs::lift_command_limits(const Applicant& applicant, protocol::ProcessLimits& lifted) const {
  for (const Domain domain : {Domain::IC, Domain::BC}) {
    for (const auto& [resource, limit] : database_.find(domain, person_of(applicant)).limits) {
      if (soft_limit(applicant.ancestry[0].id.pid, rlimit_for(resource).value()) == limit.value) {
        *slot_for(resource, lifted) = {RLIM_INFINITY, "the hard limit"};
      }
    }
  }
}

Processors Jobs::use_of(const std::string& job) const {
  Processors total;
  if (const auto found = admitted_.find(job); found != admitted_.end()) {
    for (const auto& [apid, count] : found->second) total = total + count;
  }
  return total;
}

unsigned Jobs::load_of(Processors use) const {
  return static_cast<unsigned>(
      std::min<std::uint64_t>(use.msps * ssps_per_msp_ + use.ssps, UINT32_MAX));
}

std::optional<std::string> Jobs::admit(Apid apid, const gang::Request& request, const Terms& terms,
                                       bool force) {
  if (terms.job.empty() || jobs_of_admitted_.contains(apid)) return std::nullopt;
  const Processors wanted = processors_of(request, terms);
  const Processors used = use_of(terms.job);
  const bool limited = !force && queue_limits_ != limits::QueueLimits::ignored;
  if (limited && !terms.job_limit.allows(used + wanted, ssps_per_msp_)) {
    return fmt::format("it needs {}, and job {}'s other applications hold {} of its limit {}",
                       describe(wanted), terms.job, describe(used), describe(terms.job_limit));
  }
  const unsigned load = load_of(used + wanted);
  if (limited && terms.job_ncpus > 0 && load > terms.job_ncpus) {
    return fmt::format("it needs {}, and job {}'s other applications hold {} of its limit ncpus={}",
                       counted(load_of(wanted), "SSP"), terms.job, load_of(used), terms.job_ncpus);
  }
  // A dry run has no apid.
  if (apid != Apid{}) peak_loads_[terms.job] = std::max(peak_loads_[terms.job], load);
  admitted_[terms.job][apid] = wanted;
  jobs_of_admitted_[apid] = terms.job;
  return std::nullopt;
}

std::optional<std::string> Jobs::shortage_beside(const gang::Request& request, const Terms& terms,
                                                 const std::set<Apid>& staying) const {
  const auto job = admitted_.find(terms.job);
  if (job == admitted_.end() || queue_limits_ == limits::QueueLimits::ignored) return std::nullopt;
  Processors total = processors_of(request, terms);
  for (const auto& [apid, count] : job->second) {
    if (staying.contains(apid)) total = total + count;
  }
  if (!terms.job_limit.allows(total, ssps_per_msp_))
    return fmt::format("room under job {}'s limit {}", terms.job, describe(terms.job_limit));
  if (terms.job_ncpus > 0 && load_of(total) > terms.job_ncpus)
    return fmt::format("room under job {}'s limit ncpus={}", terms.job, terms.job_ncpus);
  return std::nullopt;
}

void Jobs::release(Apid apid) {
  const auto job = jobs_of_admitted_.extract(apid);
  if (!job) return;
  const auto applications = admitted_.find(job.mapped());
  applications->second.erase(apid);
  if (applications->second.empty()) admitted_.erase(applications);
}

protocol::JobReport Jobs::report(const std::string& job,
                                 const std::vector<kernel::ProcessStat>& ancestry) const {
  if (queue_limits_ == limits::QueueLimits::ignored) {
    throw Error(
        "/Global/UseQueueLimits is 0, so the daemon does not read the job table; an administrator "
        "can set it to 1 or 2");
  }
  const pbsif::JobTable& table = table_.read();
  const pbsif::JobTable::value_type* row = nullptr;
  if (!job.empty()) {
    if (const auto found = table.find(job); found != table.end()) row = &*found;
  } else if (row = find_by_session(table, ancestry).row; row == nullptr && !ancestry.empty()) {
    const pid_t pid = ancestry[0].id.pid;
    if (const auto uid = kernel::real_user(pid)) row = find_by_mark(table, pid, *uid).row;
  }
  if (row == nullptr && !table_.problem().empty()) throw Error("{}", table_.problem());
  if (row == nullptr && job.empty()) throw Error("this is not a session of any batch job");
  constexpr std::size_t kLongestQuote = 80;
  if (row == nullptr) {
    throw Error("job {} is not published", printable(job.substr(0, kLongestQuote)));
  }

  const auto& [id, found] = *row;
  const Processors used = use_of(id);
  const Processors counts =
      ProcessorLimit::of(found.resources.limits(id)).normalise(used, ssps_per_msp_);
  protocol::JobReport report{.job = id,
                             .interactive = found.interactive,
                             .domain = std::string(name_of(found.domain)),
                             .resources = found.resources.values(),
                             .shape = found.resources.shape(),
                             .cpu_time = found.resources.cpu_time(),
                             .msps = static_cast<unsigned>(used.msps),
                             .ssps = static_cast<unsigned>(used.ssps),
                             .mppe = static_cast<unsigned>(counts.msps),
                             .mppssp = static_cast<unsigned>(counts.ssps),
                             .load = load_of(used)};
  if (const auto peak = peak_loads_.find(id); peak != peak_loads_.end()) {
    report.peak_load = peak->second;
  }
  for (const pbsif::Session& session : found.sessions) report.sessions.push_back(session.id);
  if (const auto running = admitted_.find(id); running != admitted_.end()) {
    for (const auto& [apid, count] : running->second) report.applications.push_back(apid);
  }
  return report;
}

}  // namespace psched::jobs
