#include "psched/allocations/allocations.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"
#include "kernel_iface/descriptor.h"
#include "psched/allocations/membership.h"
#include "psched/allocations/sessions.h"

namespace psched::allocations {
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

void put_in_force(const Limits& limits, Constraints& constraints) {
  for (const auto& [resource, limit] : limits) {
    const protocol::ProcessLimit named{limit.value, describe(resource, limit)};
    if (auto* slot = slot_for(resource, constraints.limits)) *slot = named;
    if (resource == Resource::pmppmem) constraints.resident = named;
    if (limit.value == RLIM_INFINITY) continue;
    constraints.listed.push_back(
        {std::string(name_of(resource)), format_amount(resource, limit.value), limit.source});
  }
}

void limit_time(const gang::Request& request, const limits::Rules& rules,
                Constraints& constraints) {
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
  constraints.time = span(given);
  constraints.time_source = describe(rule, limit);
  constraints.listed.push_back(
      {std::string(name_of(rule)), format_amount(rule, limit.value), limit.source});
}

// No process may use more than pmppmem, so claiming more would only keep it from others.
Bytes charged_per_pe(const gang::Part& part, const Constraints& constraints) {
  return constraints.resident ? std::min(part.memory_per_pe, constraints.resident->value)
                              : part.memory_per_pe;
}

std::string pool_name(const std::string& job) { return "job " + job; }

limits::Person person_of(const Applicant& applicant) {
  return {applicant.user, applicant.groups, applicant.uid};
}

}  // namespace

void apply(const Constraints& constraints, gang::Posting& posting) {
  if (constraints.time) posting.request.time = constraints.time;
  posting.time_source = constraints.time_source;
  std::vector<gang::Part>& parts = posting.request.parts;
  const auto in_full = [&](const gang::Part& part) {
    return charged_per_pe(part, constraints) == part.memory_per_pe;
  };
  if (std::ranges::all_of(parts, in_full)) return;
  for (gang::Part& part : parts)
    posting.memory_as_given.push_back(
        std::exchange(part.memory_per_pe, charged_per_pe(part, constraints)));
}

limits::Database load_limits(const std::string& path) {
  if (path.empty()) return {};
  struct stat file {};
  if (stat(path.c_str(), &file) != 0) throw_errno("cannot read the limits file {}", path);
  // Reading a pipe or a device could hang the daemon.
  if (!S_ISREG(file.st_mode)) throw Error("the limits file {} is not a plain file", path);
  return limits::Database::parse(kernel::read_file(path), path);
}

void Allocations::configure(const Settings& settings) {
  database_ = load_limits(settings.limits_file);
  queue_limits_ = static_cast<limits::QueueLimits>(settings.use_queue_limits);
  ssps_per_msp_ = static_cast<unsigned>(settings.ssps_per_msp);
  read_table();
}

void Allocations::read_table() {
  const pbsif::AllocationTable& table = table_.read();
  std::erase_if(peak_loads_, [&](const auto& peak) { return !table.contains(peak.first); });
}

std::optional<bool> Allocations::missed_suspension(const std::string& job) const {
  const pbsif::AllocationTable& table = table_.read();
  const auto found = table.find(job);
  if (found == table.end() || found->second.pending == pbsif::Pending::nothing) return std::nullopt;
  return found->second.pending == pbsif::Pending::suspend;
}

Constraints Allocations::constraints(const Applicant& applicant) const {
  const bool limited = queue_limits_ != limits::QueueLimits::ignored;
  const pbsif::AllocationTable& table = table_.read();
  Membership member = find_by_session(table, applicant.ancestry);
  if (member.row == nullptr && limited && !applicant.ancestry.empty()) {
    member = find_by_mark(table, applicant.ancestry[0].id.pid, applicant.uid);
  }

  Constraints constraints{.cpus_held = applicant.cpus_held};
  if (applicant.task) {
    constraints.spanning_job =
        check_step(member, applicant.uid, *applicant.task, applicant.request.pes());
  }
  Limits of_job;
  auto origin = limits::Origin::login;
  if (limited) constraints.warning = table_.problem();
  if (limited && member.row != nullptr) {
    const auto& [id, job] = *member.row;
    constraints.job = id;
    of_job = job.resources.limits("job " + id);
    constraints.job_limit = ProcessorLimit::of(of_job);
    constraints.job_ncpus = job.ncpus;
    constraints.job_ngpus = job.resources.gpus();
    origin = job.interactive ? limits::Origin::interactive_job : limits::Origin::batch_job;
  }
  const bool foreground = !applicant.ancestry.empty() && applicant.ancestry[0].in_foreground();
  const Domain domain = application_domain(queue_limits_, origin, foreground);
  constraints.domain = name_of(domain);

  // Putting a command in the background lifts no limit that BA is silent on.
  const bool at_terminal = origin == limits::Origin::login && !applicant.ancestry.empty() &&
                           applicant.ancestry[0].has_terminal();
  const auto [of_user, rules] = database_.find(
      domain, person_of(applicant), at_terminal ? std::optional(Domain::IA) : std::nullopt);
  // Each pair of processor limits is checked whole: mppe means more beside a larger mppssp.
  check_processors(applicant.request, constraints, of_job);
  check_processors(applicant.request, constraints, of_user);
  const Processors wanted = processors_of(applicant.request, constraints);
  if (constraints.job_ncpus > 0) {
    if (load_of(wanted) > constraints.job_ncpus) {
      throw Error(
          "it needs {}, but the limit ncpus={} from job {} allows no more than that; {}, or ask "
          "for more ncpus",
          counted(load_of(wanted), "SSP"), constraints.job_ncpus, constraints.job,
          fewer_cpus(applicant.request, constraints));
    }
    constraints.listed.push_back(
        {"ncpus", std::to_string(constraints.job_ncpus), "job " + constraints.job});
  }

  if (member.row != nullptr) lift_command_limits(applicant, constraints.limits);
  put_in_force(lesser(lesser(of_job, of_user), asked_for(applicant)), constraints);
  limit_time(applicant.request, rules, constraints);
  check_within(database_.quotas(person_of(applicant)), amounts_of(applicant.request, constraints),
               fewer_cpus(applicant.request, constraints));
  return constraints;
}

Processors Allocations::processors_of(const gang::Request& request,
                                      const Constraints& constraints) const {
  const Processors asked = pbsif::processors_of(request);
  if (constraints.cpus_held <= load_of(asked)) return asked;
  if (request.msp) return {.msps = (constraints.cpus_held + ssps_per_msp_ - 1) / ssps_per_msp_};
  return {.ssps = constraints.cpus_held};
}

std::string_view Allocations::fewer_cpus(const gang::Request& request,
                                         const Constraints& constraints) const {
  if (constraints.cpus_held <= load_of(pbsif::processors_of(request))) return "lower -n or -d";
  return request.exclusive ? "drop -F exclusive, which takes whole nodes"
                           : "name fewer CPUs with -cc";
}

gang::Amounts Allocations::amounts_of(const gang::Request& request,
                                      const Constraints& constraints) const {
  const Processors processors = processors_of(request, constraints);
  gang::Amounts amounts;
  amounts[gang::Resource::cpus] = load_of(processors);
  amounts[gang::Resource::msps] = processors.msps;
  amounts[gang::Resource::ssps] = processors.ssps;
  for (const gang::Part& part : request.parts)
    amounts[gang::Resource::memory] += part.pes * charged_per_pe(part, constraints);
  // Only the scheduler knows how much of a GPU a part is.
  const bool is_one_part = request.gpu_count() == 1 && request.gpus.value().memory > 0;
  amounts[gang::Resource::gpus] = is_one_part ? 1 : request.gpu_count() * gang::kWholeGpu;
  return amounts;
}

// The rule of limits/processors.h, as limits on sums.
gang::PoolLimits Allocations::pool_of(const Constraints& constraints) const {
  gang::PoolLimits pool{pool_name(constraints.job)};
  if (queue_limits_ == limits::QueueLimits::ignored) return pool;
  const auto& [mppe, mppssp] = constraints.job_limit;
  const std::string words = describe(constraints.job_limit);
  if (mppe) {
    pool.limits = {{gang::Resource::msps, *mppe, words},
                   {gang::Resource::cpus, load_of({*mppe, mppssp.value_or(0)}), words}};
  } else if (mppssp) {
    pool.limits = {{gang::Resource::ssps, *mppssp, words}};
  }
  if (const unsigned ncpus = constraints.job_ncpus; ncpus > 0)
    pool.limits.push_back({gang::Resource::cpus, ncpus, fmt::format("ncpus={}", ncpus)});
  if (const unsigned ngpus = constraints.job_ngpus; ngpus > 0) {
    pool.limits.push_back(
        {gang::Resource::gpus, ngpus * gang::kWholeGpu, fmt::format("ngpus={}", ngpus)});
  }
  return pool;
}

std::vector<limits::Quota> Allocations::quotas_of(const gang::Posting& posting) const {
  return database_.quotas({posting.user, posting.groups, posting.uid});
}

gang::Claim Allocations::claim_of(const gang::Posting& posting,
                                  const Constraints& constraints) const {
  gang::Claim claim{amounts_of(posting.request, constraints), limits::pools_of(quotas_of(posting))};
  if (!constraints.job.empty()) claim.pools.insert(claim.pools.begin(), pool_of(constraints));
  return claim;
}

void Allocations::check_totals(const gang::Posting& posting, const Constraints& constraints) const {
  check_within(quotas_of(posting), amounts_of(posting.request, constraints),
               fewer_cpus(posting.request, constraints));
}

void Allocations::check_processors(const gang::Request& request, const Constraints& constraints,
                                   const Limits& limits) const {
  const Processors wanted = processors_of(request, constraints);
  const auto limit = ProcessorLimit::of(limits);
  if (limit.allows(wanted, ssps_per_msp_)) return;
  const bool msp = wanted.msps > 0;
  const std::uint64_t most =
      msp ? *limit.mppe : limit.mppe.value_or(0) * ssps_per_msp_ + limit.mppssp.value_or(0);
  const Limit& binding = limits.at(limit.mppe ? Resource::mppe : Resource::mppssp);
  throw Error("it needs {}, but the limit {} from {} allows {}; {}", describe(wanted),
              describe(limit), binding.source, counted(most, msp ? "MSP" : "SSP"),
              most == 0
                  ? "ask for a higher limit"
                  : fmt::format("{}, or ask for a higher limit", fewer_cpus(request, constraints)));
}

// aprun inherits its session's command limits, which are not meant for its application. A user
// can set a soft limit to match, but gains nothing: it is lifted only as far as ulimit could, and
// the application's own limits then replace it.
void Allocations::lift_command_limits(const Applicant& applicant,
                                      protocol::ProcessLimits& lifted) const {
  for (const Domain domain : {Domain::IC, Domain::BC}) {
    for (const auto& [resource, limit] : database_.find(domain, person_of(applicant)).limits) {
      if (soft_limit(applicant.ancestry[0].id.pid, rlimit_for(resource).value()) == limit.value) {
        *slot_for(resource, lifted) = {RLIM_INFINITY, "the hard limit"};
      }
    }
  }
}

unsigned Allocations::load_of(Processors use) const {
  return static_cast<unsigned>(
      std::min<std::uint64_t>(use.msps * ssps_per_msp_ + use.ssps, UINT32_MAX));
}

void Allocations::note_launch(const std::string& job, const gang::Scheduler& scheduler) {
  if (const gang::Pool* pool = scheduler.pool(pool_name(job))) {
    unsigned& peak = peak_loads_[job];
    peak = std::max(peak, static_cast<unsigned>(pool->used[gang::Resource::cpus]));
  }
}

protocol::JobReport Allocations::report(const std::string& job,
                                        const std::vector<kernel::ProcessStat>& ancestry,
                                        const gang::Scheduler& scheduler) const {
  if (queue_limits_ == limits::QueueLimits::ignored) {
    throw Error(
        "/Global/UseQueueLimits is 0, so the daemon does not read the job table; an administrator "
        "can set it to 1 or 2");
  }
  const pbsif::AllocationTable& table = table_.read();
  const pbsif::AllocationTable::value_type* row = nullptr;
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
  const gang::Pool* pool = scheduler.pool(pool_name(id));
  const gang::Amounts held = pool != nullptr ? pool->used : gang::Amounts();
  const Processors used{.msps = held[gang::Resource::msps], .ssps = held[gang::Resource::ssps]};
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
  if (pool != nullptr) {
    for (const auto& [apid, app] : pool->launched) report.applications.push_back(apid);
  }
  return report;
}

}  // namespace psched::allocations
