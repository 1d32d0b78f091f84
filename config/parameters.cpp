#include "config/parameters.h"

#include <algorithm>
#include <functional>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"

namespace psched {
namespace {

// One parameter of an Owner: of Settings, or of a partition's.
template <class Owner>
struct Declaration {
  std::string path;
  std::string type;
  std::string range;
  std::string help;
  std::function<std::string(const Owner&)> get;
  std::function<void(Owner&, std::string_view)> set;
};

template <class Owner>
Declaration<Owner> declare(const char* path, int Owner::*field, int least, int most,
                           const char* help) {
  return {path,
          "int",
          fmt::format("{} to {}", least, most),
          help,
          [=](const Owner& owner) { return std::to_string(owner.*field); },
          [=](Owner& owner, std::string_view text) {
            owner.*field = static_cast<int>(parse_integer(text, least, most));
          }};
}

// Setting it, even to the value that it reads as, means something.
template <class Owner>
Declaration<Owner> declare(const char* path, std::optional<int> Owner::*field, int unset, int least,
                           int most, const char* help) {
  return {path,
          "int",
          fmt::format("{} to {}", least, most),
          help,
          [=](const Owner& owner) { return std::to_string((owner.*field).value_or(unset)); },
          [=](Owner& owner, std::string_view text) {
            owner.*field = static_cast<int>(parse_integer(text, least, most));
          }};
}

template <class Owner>
Declaration<Owner> declare(const char* path, double Owner::*field, double least, double most,
                           const char* help) {
  return {path,
          "float",
          fmt::format("{} to {}", least, most),
          help,
          [=](const Owner& owner) {
            // Not "{:#}", which writes 1.0 or 1. as fmt's release has it.
            const std::string text = fmt::format("{}", owner.*field);
            return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
          },
          [=](Owner& owner, std::string_view text) {
            const double value = parse_real(text);
            if (value < least || value > most) {
              throw Error("{} is out of range; give a number from {} to {}", value, least, most);
            }
            owner.*field = value;
          }};
}

template <class Owner>
Declaration<Owner> declare(const char* path, Duration Owner::*field, const char* help) {
  return {path,
          "string",
          "a time, as 12h or 1w",
          help,
          [=](const Owner& owner) { return format_duration(owner.*field); },
          [=](Owner& owner, std::string_view text) { owner.*field = parse_duration(text); }};
}

template <class Owner>
Declaration<Owner> declare(const char* path, bool Owner::*field, const char* help) {
  return {path,
          "bool",
          "",
          help,
          [=](const Owner& owner) { return owner.*field ? "true" : "false"; },
          [=](Owner& owner, std::string_view text) { owner.*field = parse_bool(text); }};
}

template <class Owner>
Declaration<Owner> declare(const char* path, std::string Owner::*field, const char* help) {
  return {path,
          "string",
          "",
          help,
          [=](const Owner& owner) { return owner.*field; },
          [=](Owner& owner, std::string_view text) {
            if (printable(text) != text) {
              throw Error("'{}' has control characters; take them out", printable(text));
            }
            owner.*field = text;
          }};
}

template <class Owner, class Tag>
Declaration<Owner> declare(const char* path, IdSet<Tag> Owner::*field, const char* help) {
  return {path,
          "string",
          "a list, as 0,4-7",
          help,
          [=](const Owner& owner) { return format_ids(owner.*field); },
          [=](Owner& owner, std::string_view text) { owner.*field = parse_ids<IdSet<Tag>>(text); }};
}

template <NamedEnum E>
std::string list_choices() {
  std::string choices;
  for (const std::string_view name : names_of(E{})) {
    choices += fmt::format("{}{}", choices.empty() ? "" : ", ", name);
  }
  return choices;
}

template <NamedEnum E>
E parse_choice(std::string_view text, const std::string& choices) {
  if (const auto value = enum_named<E>(lowered(trim(text)))) return *value;
  throw Error("'{}' is not one of {}", printable(text), choices);
}

template <class Owner, NamedEnum E>
Declaration<Owner> declare(const char* path, E Owner::*field, const char* help) {
  const std::string choices = list_choices<E>();
  return {
      path,
      "string",
      choices,
      help,
      [=](const Owner& owner) { return std::string(name_of(owner.*field)); },
      [=](Owner& owner, std::string_view text) { owner.*field = parse_choice<E>(text, choices); }};
}

// No value is spelt `auto`.
template <class Owner, NamedEnum E>
Declaration<Owner> declare(const char* path, std::optional<E> Owner::*field, const char* help) {
  const std::string choices = "auto, " + list_choices<E>();
  return {path,
          "string",
          choices,
          help,
          [=](const Owner& owner) {
            return std::string(owner.*field ? name_of(*(owner.*field)) : "auto");
          },
          [=](Owner& owner, std::string_view text) {
            owner.*field = same_letters(trim(text), "auto") ? std::optional<E>()
                                                            : parse_choice<E>(text, choices);
          }};
}

constexpr int kDayMs = 86'400'000;
constexpr int kMillion = 1'000'000;

const std::vector<Declaration<Settings>>& global_declarations() {
  using S = Settings;
  static const std::vector<Declaration<S>> declarations{
      declare("/Gang/SliceMs", &S::slice_ms, S::kUsualSliceMs, 1, kDayMs,
              "Length of a time slice. Unless this is set, it is tuned to the cost of a switch"),
      declare("/Gang/CpuOversubscription", &S::cpu_oversubscription, S::kUsualCpuFactor, 1, 1024,
              "Most applications on one CPU; 1 is plain space sharing. Unless this is set, it "
              "limits only what batch systems are promised"),
      declare("/Gang/StrictTurns", &S::strict_turns,
              "Every application takes turns, and the two above hold even if they are not set"),
      declare("/Gang/YoungSeconds", &S::young_seconds, 1, kMillion,
              "Time in slices for which an application goes before its owner's older ones"),
      declare("/Gang/HalfLife", &S::half_life,
              "Time after which a user's past use counts half against their share; 0 forgets it"),
      declare("/Gang/MemoryOversubscription", &S::memory_oversubscription, 0.1, 16.0,
              "Memory admitted for each byte there is; above 1, waiting gangs may be paged out"),
      declare("/Gang/FreezeDeadlineMs", &S::freeze_deadline_ms, 1, 10'000,
              "Longest that a switch waits for a gang to stop before it runs the next anyway"),
      declare("/Gang/RunBesideSleepers", &S::run_beside_sleepers,
              "Give the slices of a gang that is asleep to others until it wakes"),
      declare("/Gang/KillGraceSeconds", &S::kill_grace_seconds, 0, 3600,
              "Time between SIGTERM and SIGKILL for an application past its --time"),
      declare("/Gang/SlurmKillGraceSeconds", &S::slurm_kill_grace_seconds, 0, 3600,
              "The same for a job of sbatch, srun or salloc"),
      declare("/Gang/ResizeSeconds", &S::resize_seconds, 1, 3600,
              "Time that a malleable application has to take on a new width"),
      declare("/Gang/Overtakes", &S::overtakes, S::kUsualOvertakes, 0, kMillion,
              "Applications that may take the first posted one's room without a --time that "
              "surely ends first. Unless this is set, those predicted to end first do not count"),
      declare("/Place/Strategy", &S::strategy,
              "Keep most CPUs busy, load the nodes equally, or fragment them least"),
      declare("/Place/StrictNodes", &S::strict_nodes, "Always count -N per node, never per host"),
      declare("/Place/ProvisionalMbPerCpu", &S::provisional_mb_per_cpu, 0, kMillion,
              "Memory charged for each CPU of an application without -m, until it is measured"),
      declare("/Place/ReserveMb", &S::reserve_mb, 0, 1000 * kMillion,
              "Memory kept for the system; 0 keeps a 32nd of it, at most 4 GB"),
      declare("/Migrate/Enabled", &S::migrate_enabled, "Move applications when it pays"),
      declare("/Checkpoint/Criu", &S::criu, "The program that saves and restores processes"),
      declare("/Checkpoint/Directory", &S::checkpoint_directory,
              "Where images are kept; empty is beside the detached jobs"),
      declare("/Checkpoint/PerUserMB", &S::checkpoint_mb_per_user, 0, 1000 * kMillion,
              "Most that one user's images may take; 0 allows none"),
      declare("/Checkpoint/Preempt", &S::checkpoint_to_preempt,
              "Without swap, checkpoint long applications to make room for short or urgent ones"),
      declare("/Gpu/Confine", &S::gpu_confine,
              "Keep each new application from the GPUs that it has not been given"),
      declare("/Gpu/IdleWarning", &S::gpu_idle_warning,
              "Warn an application whose GPUs have been idle this long; 0 is half of IdleLimit"),
      declare("/Gpu/IdleLimit", &S::gpu_idle_limit,
              "End an application whose GPUs have been idle this long; 0 never does"),
      declare("/Gpu/ParkAll", &S::gpu_park_all, "Treat every application as if it had --parkable"),
      declare("/Outside/Control", &S::outside_control,
              "Schedule the parallel jobs and heavy processes that users start without aprun"),
      declare("/Outside/Cgroup", &S::outside_cgroup,
              "That touches only processes in this cgroup v2 group, or beneath it"),

      declare("/Machine/NodeType", &S::node_type, "What a node, the unit of placement, is"),
      declare("/Machine/Cpus", &S::cpus, "CPUs to schedule; empty is all that the daemon may use"),
      declare("/Machine/SspsPerMsp", &S::ssps_per_msp, 1, 1024, "CPUs in one MSP"),
      declare("/Machine/Gasids", &S::gasids, 0, kMillion,
              "Global address space ids, one for each accelerated application"),
      declare("/Kernel/Backend", &S::backend,
              "How gangs are stopped and confined; auto takes the first that works"),
      declare("/Kernel/CgroupRoot", &S::cgroup_root,
              "Cgroup to make apteams beneath; empty is the one that the daemon was started in"),
      declare("/Kernel/WatchdogSeconds", &S::watchdog_seconds, 1, 3600,
              "Silence after which the guardian kills the daemon and thaws every application"),
      declare("/Global/UseQueueLimits", &S::use_queue_limits, 0, 2,
              "1 applies batch jobs' limits; 2 also gives interactive jobs the batch domain"),
      declare("/Global/LimitsFile", &S::limits_file, "The user limits database"),
      declare("/Global/AdminGroup", &S::admin_group,
              "Group, by name or number, whose members are administrators beside root"),
      declare("/Global/ConnectionsPerUser", &S::connections_per_user, 1, kMillion,
              "Most connections that one user may have open; each aprun has one"),
      declare("/Global/PostedPerUser", &S::posted_per_user, 1, kMillion,
              "Most applications that one user may have on the posted list"),
      declare("/Global/HistoryDays", &S::history_days, 0, 36'500,
              "Age at which accounting records are pruned; 0 keeps them all"),
      declare("/Global/IdleSeconds", &S::idle_seconds, 1, kMillion,
              "Time with nothing to do after which a personal daemon leaves"),
      declare("/Global/LogLevel", &S::log_level, "Least important messages that are logged"),
  };
  return declarations;
}

// Their paths lie beneath /Partition/NAME.
const std::vector<Declaration<PartitionSettings>>& partition_declarations() {
  using P = PartitionSettings;
  static const std::vector<Declaration<P>> declarations{
      declare("/Nodes", &P::nodes, "The partition's nodes; giving it none removes it"),
      declare("/SliceMs", &P::slice_ms, 0, kDayMs, "Its time slice; 0 takes /Gang's"),
      declare("/CpuOversubscription", &P::cpu_oversubscription, 0, 1024,
              "Its most applications on one CPU; 0 takes /Gang's"),
      declare("/MemoryOversubscription", &P::memory_oversubscription, 0.0, 16.0,
              "Its memory factor; 0 takes /Gang's"),
      declare("/Users", &P::users, "Who may use it, as ann,bob,@physics; empty is everyone"),
  };
  return declarations;
}

constexpr std::string_view kPartitions = "/Partition/";

// Root runs the first and trusts the second, so /Global/AdminGroup must not be able to set them.
bool is_fixed_at_start(std::string_view path) {
  return path == "/Checkpoint/Criu" || path == "/Checkpoint/Directory" ||
         path.starts_with("/Machine/") || path.starts_with("/Kernel/");
}

template <class Owner>
void describe(const std::vector<Declaration<Owner>>& declarations, const std::string& prefix,
              const Owner& owner, std::vector<Parameter>& into) {
  const Owner defaults;
  for (const auto& declared : declarations) {
    const std::string path = prefix + declared.path;
    into.push_back({.path = path,
                    .type = declared.type,
                    .value = declared.get(owner),
                    .default_value = declared.get(defaults),
                    .range = declared.range,
                    .help = declared.help,
                    .changes_at_run_time = !is_fixed_at_start(path)});
  }
}

std::vector<Parameter> all_parameters(const Settings& settings) {
  std::vector<Parameter> parameters;
  describe(global_declarations(), "", settings, parameters);
  for (const auto& [name, partition] : settings.partitions) {
    describe(partition_declarations(), std::string(kPartitions) + name, partition, parameters);
  }
  return parameters;
}

[[noreturn]] void reject_path(const Settings& settings, std::string_view path) {
  std::vector<std::string> paths;
  std::optional<std::string> same_name;
  const std::string name = "/" + lowered(path.substr(path.rfind('/') + 1));
  for (const Parameter& parameter : all_parameters(settings)) {
    paths.push_back(parameter.path);
    if (!same_name && lowered(parameter.path).ends_with(name)) same_name = parameter.path;
  }
  if (const auto meant = same_name ? same_name : closest(path, paths)) {
    throw Error("there is no parameter {}; did you mean {}?", printable(path), *meant);
  }
  throw Error("there is no parameter {}; psmgr -c list shows them all", printable(path));
}

template <class Owner>
bool try_set(const std::vector<Declaration<Owner>>& declarations, const std::string& prefix,
             std::string_view path, std::string_view value, std::string_view type, Owner& owner) {
  const auto declared = std::ranges::find_if(
      declarations, [&](const auto& one) { return same_letters(prefix + one.path, path); });
  if (declared == declarations.end()) return false;
  if (!type.empty() && !same_letters(type, declared->type)) {
    throw Error("{0}{1} has type {2}, not '{3}'; write new {2} {0}{1}", prefix, declared->path,
                declared->type, printable(type));
  }
  try {
    declared->set(owner, value);
  } catch (const Error& error) {
    throw Error("{}{}: {}", prefix, declared->path, error.what());
  }
  return true;
}

bool try_set_partition(Settings& settings, std::string_view path, std::string_view value,
                       std::string_view type) {
  if (!same_letters(path.substr(0, kPartitions.size()), kPartitions)) return false;
  const std::string_view rest = path.substr(kPartitions.size());
  const std::string name = lowered(rest.substr(0, rest.find('/')));
  if (name.empty() ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") < name.size()) {
    throw Error("'{}' cannot name a partition; use letters, digits, _ and -", printable(name));
  }
  const auto known = settings.partitions.find(name);
  auto partition = known == settings.partitions.end() ? PartitionSettings{} : known->second;
  if (!try_set(partition_declarations(), std::string(kPartitions) + name, path, value, type,
               partition)) {
    return false;
  }
  if (partition.nodes.empty() && lowered(path).ends_with("/nodes")) {
    settings.partitions.erase(name);
  } else {
    settings.partitions[name] = partition;
  }
  return true;
}

void apply_line(Settings& settings, const std::vector<std::string>& words) {
  if (same_letters(words[0], "set")) {
    if (words.size() != 3) throw Error("write set PATH VALUE, with quotes if VALUE has blanks");
    set_parameter(settings, words[1], words[2]);
  } else if (same_letters(words[0], "new")) {
    if (words.size() != 4) {
      throw Error("write new TYPE PATH VALUE, with quotes if VALUE has blanks");
    }
    set_parameter(settings, words[2], words[3], words[1]);
  } else {
    throw Error("a line starts with set or new, not '{}'; write it as in set /Gang/SliceMs 50",
                printable(words[0]));
  }
}

}  // namespace

Parameter get_parameter(const Settings& settings, std::string_view path) {
  for (Parameter& parameter : all_parameters(settings)) {
    if (same_letters(parameter.path, path)) return std::move(parameter);
  }
  reject_path(settings, path);
}

std::vector<Parameter> list_parameters(const Settings& settings, std::string_view path) {
  const std::string folder = lowered(path) + (path.ends_with('/') ? "" : "/");
  std::vector<Parameter> parameters = all_parameters(settings);
  std::erase_if(parameters, [&](const Parameter& parameter) {
    return !(lowered(parameter.path) + "/").starts_with(folder);
  });
  if (parameters.empty() && !same_letters(folder, kPartitions)) reject_path(settings, path);
  return parameters;
}

std::vector<Parameter> declared_parameters() {
  Settings settings;
  settings.partitions["NAME"] = {};
  return all_parameters(settings);
}

void set_parameter(Settings& settings, std::string_view path, std::string_view value,
                   std::string_view type) {
  if (!try_set(global_declarations(), "", path, value, type, settings) &&
      !try_set_partition(settings, path, value, type)) {
    reject_path(settings, path);
  }
}

void assign_parameter(Settings& settings, std::string_view assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == std::string_view::npos) {
    throw Error("'{}' has no value; write it as in /Gang/SliceMs=50", printable(assignment));
  }
  set_parameter(settings, trim(assignment.substr(0, equals)), trim(assignment.substr(equals + 1)));
}

void apply_configuration(Settings& settings, std::string_view content, std::string_view name) {
  Settings changed = settings;
  read_lines(content, name, [&](const auto& words) { apply_line(changed, words); });
  settings = std::move(changed);
}

}  // namespace psched
