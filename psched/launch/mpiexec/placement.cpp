#include "psched/launch/mpiexec/placement.h"

#include <initializer_list>
#include <span>

#include "config/error.h"
#include "config/text.h"

namespace psched::mpiexec {
namespace {

using Fields = std::span<const std::string_view>;

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

bool is_socket(std::string_view unit) { return is_one_of(unit, {"socket", "package"}); }
bool is_host(std::string_view unit) { return is_one_of(unit, {"node", "board", "machine"}); }
bool is_cache(std::string_view unit) { return unit.starts_with('l') && unit.ends_with("cache"); }

// Whether `unit` is a core or a hardware thread, which it then notes.
bool take_cpu_unit(const Use& use, std::string_view unit) {
  if (!is_one_of(unit, {"core", "hwthread"})) return false;
  use.program().placement.threads_per_core = unit == "core" ? 1 : 0;
  return true;
}

// Whether `unit` is a NUMA node, or the nearest thing to one.
bool take_numa_unit(const Use& use, std::string_view unit) {
  if (is_socket(unit)) use.warn("goes by NUMA nodes, since psched does not place by sockets");
  return unit == "numa" || is_socket(unit);
}

void apply_qualifiers(const Use& use, Fields qualifiers, bool unit_is_cpu) {
  for (const std::string_view field : qualifiers) {
    for (const std::string_view word : split(field, ',')) {
      if (word.starts_with("pe=")) {
        use.program().placement.depth = parse_count(word.substr(3));
      } else if (unit_is_cpu && word.find_first_not_of("0123456789") == std::string_view::npos) {
        use.program().placement.depth = parse_count(word);
      } else if (word == "hwtcpus") {
        use.job.threads_are_cpus = true;
      } else if (word == "oversubscribe" || word == "overload-allowed") {
        use.job.oversubscribe = true;
      } else if (word == "nolocal") {
        throw Error("psched launches only on this host; leave out NOLOCAL");
      } else if (!is_one_of(word, {"if-supported", "nooversubscribe", "no-overload", "span"})) {
        use.warn(fmt::format("is taken without '{}', which aprun has no form of", excerpt(word)));
      }
    }
  }
}

// Hydra puts commas between processes and '+' between the CPUs of one.
std::string user_binding(std::string_view sets) {
  std::string list(sets);
  std::ranges::replace(list, ',', ':');
  std::ranges::replace(list, '+', ',');
  // Without a colon, aprun would deal the one set out among the PEs.
  return list.find(':') == std::string::npos ? list + ":" + list : list;
}

void map_per_resource(const Use& use, Fields fields) {
  if (fields.size() < 3) throw Error("give ppr:COUNT:UNIT, as in ppr:2:numa");
  const unsigned count = parse_count(fields[1]);
  const std::string_view unit = fields[2];
  Placement& placement = use.program().placement;
  if (is_host(unit)) {
    use.job.per_host = count;
  } else if (take_numa_unit(use, unit)) {
    placement.per_numa = count;
  } else if (count != 1 || !take_cpu_unit(use, unit)) {
    throw Error("aprun cannot put {} on each '{}'; count by node or numa, or give -n alone", count,
                excerpt(unit));
  }
  placement.needs_count = !is_host(unit);
  apply_qualifiers(use, fields.subspan(3), false);
}

}  // namespace

void bind_to(const Use& use, std::string_view policy) {
  const std::string text = lowered(policy);
  const std::vector<std::string_view> fields = split(text, ':');
  const std::string_view unit = fields.at(0);
  std::string& binding = use.program().placement.binding;
  if (unit == "user" && fields.size() == 2) {
    binding = user_binding(fields[1]);
    return;
  }
  const bool unit_is_cpu = take_cpu_unit(use, unit);
  if (unit_is_cpu || is_one_of(unit, {"rr", "cpu-list"})) {
    binding = "cpu";
  } else if (take_numa_unit(use, unit)) {
    binding = "numa_node";
  } else if (unit == "none" || is_host(unit)) {
    binding = "none";
  } else if (is_cache(unit)) {
    use.warn(fmt::format("{} is ignored: psched does not bind to caches", excerpt(unit)));
  } else {
    throw Error("'{}' is not core, hwthread, numa, socket or none", excerpt(unit));
  }
  apply_qualifiers(use, Fields(fields).subspan(1), unit_is_cpu);
}

void map_by(const Use& use, std::string_view policy) {
  const std::string text = lowered(policy);
  const std::vector<std::string_view> fields = split(text, ':');
  const std::string_view unit = fields.at(0);
  if (unit == "ppr") return map_per_resource(use, fields);
  const bool unit_is_cpu = take_cpu_unit(use, unit);
  if (unit == "numa" || is_socket(unit) || is_cache(unit)) {
    use.warn(fmt::format("{} does not spread the ranks: psched packs them; ppr:N:numa spreads them",
                         excerpt(unit)));
  } else if (!unit_is_cpu && !unit.empty() && unit != "slot" && !is_host(unit)) {
    throw Error("'{}' is not slot, core, hwthread, numa, socket, node or ppr:COUNT:UNIT",
                excerpt(unit));
  }
  apply_qualifiers(use, Fields(fields).subspan(1), unit_is_cpu);
}

}  // namespace psched::mpiexec
