#include "psched/launch/mpiexec/translation.h"

#include <fmt/ranges.h>

#include <cstdint>

#include "config/error.h"
#include "config/text.h"
#include "psched/launch/mpiexec/command_line.h"

namespace psched::mpiexec {
namespace {

using Words = std::vector<std::string>;

void append(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}

unsigned count_of(const Job& job, const Program& program) {
  if (program.count) return *program.count;
  if (program.placement.needs_count) {
    throw UsageError("a count for each NUMA node, socket or core needs the total too; add -n");
  }
  return job.programs.size() == 1 ? job.per_host.value_or(job.granted_tasks.value_or(1)) : 1;
}

std::uint64_t total_count(const Job& job) {
  std::uint64_t total = 0;
  for (const Program& program : job.programs) total += count_of(job, program);
  return total;
}

// Both MPIs' own launchers read these.
void read_surroundings(Job& job, const Surroundings& around) {
  const auto variable = [&](const char* name) {
    const char* value = around.getenv(name);
    return std::string_view(value != nullptr ? value : "");
  };
  const std::string_view allowed = variable("OMPI_MCA_rmaps_base_oversubscribe");
  job.oversubscribe |=
      allowed == "1" || same_letters(allowed, "true") || same_letters(allowed, "yes");
  if (variable("SLURM_JOB_NUM_NODES") != "1" || variable("SLURM_TASKS_PER_NODE").empty()) return;
  job.granted_tasks = parse_count(variable("SLURM_TASKS_PER_NODE"));
  const std::string_view cpus = variable("SLURM_CPUS_ON_NODE").empty()
                                    ? variable("SLURM_JOB_CPUS_PER_NODE")
                                    : variable("SLURM_CPUS_ON_NODE");
  if (!cpus.empty()) job.granted_cpus = parse_count(cpus);
  // Whatever the count, they stay on the job's CPUs.
  job.oversubscribe = true;
}

// A job's CPUs are divided among the processes, so that their threads can use them all.
std::optional<unsigned> depth_of(const Job& job, const Placement& placement) {
  const auto share = static_cast<unsigned>(job.granted_cpus / total_count(job));
  const bool is_left_open = !placement.depth && placement.binding != "cpu" && job.cpus.empty();
  return is_left_open && share > 1 ? share : placement.depth;
}

void warn_of_counts(Job& job) {
  const std::uint64_t total = total_count(job);
  if (job.per_host && total > *job.per_host) {
    job.warnings.push_back(
        fmt::format("-ppn, -N or ppr allows {} on a host, but all {} processes run on this one",
                    *job.per_host, total));
  }
  if (job.slots > total && !job.per_host && !job.granted_tasks && !job.programs.front().count) {
    job.warnings.push_back(fmt::format(
        "the list of hosts has {} slots, but the count is 1 unless -n gives another", job.slots));
  }
}

// The value for -cc, if any. `taken` is how many CPUs the programs before this one use.
std::string binding_of(const Job& job, const Placement& placement, std::uint64_t taken) {
  if (taken > 0 && placement.binding.find(':') != std::string::npos) {
    throw UsageError("-bind-to user: is for a single program; give the CPUs with --cpu-set");
  }
  if (job.cpus.empty()) return placement.binding;
  if (placement.binding == "none") return fmt::format("{0}:{0}", fmt::join(job.cpus, ","));
  if (!placement.binding.empty() && placement.binding != "cpu") {
    throw UsageError("--cpu-set goes only with --bind-to core, hwthread or none; leave one out");
  }
  // aprun starts each program at the head of its list.
  std::vector<unsigned> cpus = job.cpus;
  std::rotate(cpus.begin(), cpus.begin() + static_cast<int>(taken % cpus.size()), cpus.end());
  return fmt::to_string(fmt::join(cpus, ","));
}

Words application_options(const Job& job) {
  Words words = job.flags;
  if (job.oversubscribe) words.emplace_back("--oversubscribe");
  if (job.timeout.value_or(0) > 0)
    words.push_back(fmt::format("--time={}", job.timeout.value_or(0)));
  for (const std::string& variable : job.environment) append(words, {"-e", variable});
  return words;
}

Words program_options(const Job& job, const Program& program, std::uint64_t cpus_taken) {
  Words words;
  const auto add = [&](const char* flag, std::optional<unsigned> number) {
    if (number) append(words, {flag, std::to_string(*number)});
  };
  const Placement& placement = program.placement;
  add("-n", count_of(job, program));
  add("-d", depth_of(job, placement));
  add("-S", placement.per_numa);
  const std::string binding = binding_of(job, placement, cpus_taken);
  // A list of CPUs has chosen the hardware threads already.
  if (job.cpus.empty()) add("-j", job.threads_are_cpus ? 0 : placement.threads_per_core);
  if (!binding.empty()) append(words, {"-cc", binding});
  // aprun would hand the first program's directory on to the others, which neither MPI does.
  if (!program.directory.empty() || !job.programs.front().directory.empty()) {
    append(words, {"--wdir", program.directory.empty() ? "." : program.directory});
  }
  return words;
}

// aprun's -e is for every program, so one of several gets its own variables from env(1).
Words command_of(const Job& job, const Program& program) {
  Words words;
  if (job.programs.size() == 1 || program.environment.empty()) {
    for (const std::string& variable : program.environment) append(words, {"-e", variable});
    words.emplace_back("--");
  } else if (program.argv.front().find('=') == std::string::npos) {
    words = {"--", "/usr/bin/env", "--"};
    append(words, program.environment);
  } else {
    throw UsageError("'{}' has '=' in its name, so it cannot have variables of its own; use -genv",
                     excerpt(program.argv.front()));
  }
  append(words, program.argv);
  return words;
}

}  // namespace

Translation translate(const std::vector<std::string>& words, const Surroundings& around) {
  Job job = read_job(words, around);
  if (job.help || job.version) return {.help = job.help, .version = job.version};
  read_surroundings(job, around);
  warn_of_counts(job);

  Words line = application_options(job);
  std::uint64_t cpus_taken = 0;
  for (const Program& program : job.programs) {
    if (&program != &job.programs.front()) line.emplace_back(":");
    append(line, program_options(job, program, cpus_taken));
    append(line, command_of(job, program));
    cpus_taken += std::uint64_t{count_of(job, program)} * program.placement.depth.value_or(1);
  }
  return {.words = std::move(line),
          .warnings = std::move(job.warnings),
          .merges_errors = job.merges_errors,
          .no_input = job.no_input};
}

}  // namespace psched::mpiexec
