// Finds which flag keeps a request from ever fitting, by trying the request without it. The
// phrases that open some sentences are ALPS's, which scripts look for.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "config/spelling.h"
#include "gang/placement/layout.h"

namespace psched::gang {
namespace {

class Refusal {
 public:
  Refusal(const MachineSummary& summary, const Request& request, const UsableResources& usable)
      : summary_(summary), request_(request), usable_(usable) {}

  std::string sentence() const {
    if (fits_with_endless_memory()) return about_memory();
    if (request_.parts.size() == 1) return about_cpus();
    for (std::size_t part = 0; part < request_.parts.size(); ++part) {
      Request alone = request_;
      alone.parts = {request_.parts[part]};
      const UsableResources its{usable_.name, {usable_.units[part]}, usable_.memory};
      const Refusal refusal(summary_, alone, its);
      if (refusal.fits_with_endless_memory()) continue;
      return fmt::format("program {} of the line: {}", part + 1, refusal.about_cpus());
    }
    return fmt::format(
        "the programs together need {}, which {} cannot give in that shape, and psched places on "
        "one host; lower -n or -d",
        counted(least_cpus(summary_, request_), "CPU"), usable_.name);
  }

 private:
  const Part& part() const { return request_.parts.front(); }

  bool fits_with_endless_memory(std::optional<unsigned> pes = {}) const {
    constexpr Bytes kEndless = Bytes{1} << 60;
    Request request = request_;
    for (Part& each : request.parts) each.memory_per_pe = 0;
    if (pes) {
      request.least_pes = 0;
      request.parts.front().pes = *pes;
    }
    UsableResources roomy = usable_;
    roomy.memory = {std::vector(roomy.memory.pools.size(), kEndless), kEndless};
    return !lay_out(summary_, request, roomy).empty();
  }

  std::string about_memory() const {
    const Bytes total = least_memory(summary_, request_);
    if (total > usable_.memory.total) {
      return fmt::format(
          "request exceeds max memory: it needs {} in all, and {} has {} for applications; lower "
          "-m or -n",
          describe_size(total), usable_.name, describe_size(usable_.memory.total));
    }
    const Bytes per_pe = std::ranges::max(request_.parts, {}, &Part::memory_per_pe).memory_per_pe;
    Bytes largest = 0;
    for (const auto& units : usable_.units) {
      for (std::size_t cell = 0; cell < units.size(); ++cell) {
        if (units[cell] == 0) continue;
        largest = std::max(largest, usable_.memory.pools[summary_.cells[cell].pool]);
      }
    }
    if (per_pe > largest) {
      return fmt::format(
          "request exceeds max memory: a PE needs {} MB on its own node, and the largest that it "
          "may use has {} MB; lower -m{}",
          (per_pe + kMiB - 1) / kMiB, largest / kMiB,
          request_.strict_memory ? ", or drop -ss" : "");
    }
    return fmt::format(
        "request exceeds max CPUs, memory: too few nodes have both the CPUs and {} MB for each of "
        "their PEs; lower -m, -N or -n",
        (per_pe + kMiB - 1) / kMiB);
  }

  std::string about_cpus() const {
    const auto& units = usable_.units.front();
    const unsigned have = std::accumulate(units.begin(), units.end(), 0U);
    const unsigned pes = least_pes(request_, part());
    const std::uint64_t need = std::uint64_t{pes} * part().depth;
    const std::string_view unit = request_.msp ? "MSP" : "CPU";
    std::string text = part().nodes ? "at least one command's user NID list is short: " : "";
    if (need > have) {
      text += fmt::format("{} needs {} but {} has {}{}", flags(), counted(need, unit), usable_.name,
                          have, narrowed_by());
    } else {
      text += fmt::format("{} needs {} than {} has{}", flags(), shortage(), usable_.name,
                          narrowed_by());
    }
    if (narrowed_by().empty() && usable_.name == UsableResources{}.name) {
      text += ", and psched places on one host";
    }
    return text + "; " + advice(pes);
  }

  std::string flags() const {
    std::string text = fmt::format("-n {}", least_pes(request_, part()));
    const auto add = [&](std::string_view flag, unsigned value, unsigned unsaid) {
      if (value != unsaid) text += fmt::format(" {} {}", flag, value);
    };
    add("-d", part().depth, 1);
    add("-N", part().pes_per_node, 0);
    add("-S", part().pes_per_numa, 0);
    add("-sn", part().numa_per_node, 0);
    return text + (request_.msp ? " --msp" : "") + (request_.accelerated ? " -A" : "");
  }

  std::string_view shortage() const {
    if (request_.accelerated) return "more adjacent nodes, with a power of two of PEs on each,";
    if (part().pes_per_numa > 0 || part().numa_per_node > 0) return "more or larger NUMA nodes";
    return "more or larger nodes";
  }

  std::string narrowed_by() const {
    std::string text;
    const auto add = [&](bool given, std::string_view flag) {
      if (given) text += fmt::format("{}{}", text.empty() ? " under " : ", ", flag);
    };
    add(part().nodes.has_value(), "-L " + excerpt(format_ids(part().nodes.value_or(NodeSet{}))));
    add(!part().excluded.empty(), "-E");
    add(part().numa.has_value(), "-sl");
    add(!part().hard_labels.empty(), "-h");
    add(part().threads_per_core > 0, "-j");
    add(request_.specialized_cpus > 0, "-r");
    return text;
  }

  std::string advice(unsigned asked) const {
    unsigned fits = 0;
    for (unsigned too_many = asked; too_many - fits > 1;) {
      const unsigned middle = (fits + too_many) / 2;
      (fits_with_endless_memory(middle) ? fits : too_many) = middle;
    }
    const std::string_view or_widen = narrowed_by().empty() ? "" : ", or allow more of the machine";
    if (fits > 0) {
      return fmt::format("use -n {}{}{}", fits, fits > 1 ? " or fewer" : "", or_widen);
    }
    if (part().depth > 1) return fmt::format("lower -d{}", or_widen);
    if (request_.msp) {
      return fmt::format("an MSP is {} CPUs of one node, so drop --msp", summary_.ssps_per_msp);
    }
    return "allow more of the machine";
  }

  const MachineSummary& summary_;
  const Request& request_;
  const UsableResources& usable_;
};

}  // namespace

std::string describe_partition(const std::string& name, bool is_only) {
  if (!name.empty()) return "partition " + name;
  return is_only ? "this machine" : "the machine outside its partitions";
}

std::string refusal(const MachineSummary& summary, const Request& request,
                    const UsableResources& usable) {
  return Refusal(summary, request, usable).sentence();
}

}  // namespace psched::gang
