#include "gang/placement/shape.h"

#include <algorithm>
#include <span>
#include <tuple>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"

namespace psched::gang {
namespace {

// The CPUs that a part's own flags leave it.
CpuSet eligible_cpus(const Machine& machine, const Site& site, const Request& request,
                     const Part& part) {
  CpuSet cpus = part.nodes ? machine.cpus_of(*part.nodes) : machine.cpus();
  cpus -= machine.cpus_of(part.excluded);
  if (part.numa) cpus &= machine.cpus_near(*part.numa);
  if (!part.hard_labels.empty()) cpus &= machine.cpus_of(site.labelled(part.hard_labels));
  if (part.threads_per_core > 0 && machine.has_siblings()) {
    for (const Cpu cpu : machine.cpus()) {
      if (machine.processor(cpu).thread >= part.threads_per_core) cpus.erase(cpu);
    }
  }
  if (request.specialized_cpus == 0) return cpus;
  for (const Machine::Node& node : machine.nodes()) {
    const std::span ordered(node.ordered);
    cpus -=
        CpuSet::of(ordered.last(std::min<std::size_t>(request.specialized_cpus, ordered.size())));
  }
  return cpus;
}

void check_names(const Machine& machine, const Site& site, const Part& part) {
  for (const std::string& label : part.hard_labels) {
    if (site.labels().contains(label)) continue;
    throw Error("no node has the label '{}'; xtprocadmin shows the labels, and -s makes one a wish",
                excerpt(label));
  }
  if (part.nodes && !part.nodes->intersects(machine.nids())) {
    throw Error(
        "at least one command's user NID list is short: there is no node {}; choose -L from {}",
        excerpt(format_ids(*part.nodes)), format_ids(machine.nids()));
  }
}

CpuSet pinned_cpus(const Part& part) {
  CpuSet cpus;
  for (const CpuSet& set :
       std::span(part.pinned).first(std::min<std::size_t>(part.pes, part.pinned.size()))) {
    if (set.empty()) throw Error("the -cc list leaves a PE with no CPU; give each at least one");
    cpus |= set;
  }
  return cpus;
}

std::vector<unsigned> partitions_for(const Site& site, const Posting& posting) {
  const std::string& wanted = posting.request.partition;
  std::vector<unsigned> admitting;
  bool exists = wanted.empty();
  for (unsigned index = 0; index < site.partitions().size(); ++index) {
    const Partition& partition = site.partitions()[index];
    if (!wanted.empty() && !same_letters(partition.name, wanted)) continue;
    exists = true;
    if (partition.admits(posting) || posting.reservation) admitting.push_back(index);
  }
  if (!exists) throw Error("there is no partition '{}'; psview shows them", excerpt(wanted));
  if (admitting.empty()) {
    throw Error("{} user {}; an administrator can add you to its Users",
                wanted.empty() ? "no partition admits" : "partition " + wanted + " does not admit",
                excerpt(posting.user));
  }
  return admitting;
}

// Works a posting out for one partition; throws if it does not fit there.
Shape::Option option_in(const Machine& machine, const Site& site, const Shape& shape,
                        unsigned index, const std::optional<Bounds>& bounds) {
  const Request& request = shape.posting.request;
  const Partition& partition = site.partitions()[index];
  UsableResources usable{
      describe_partition(partition.name, site.partitions().size() == 1), {}, site.summary().memory};
  CpuSet allowed = partition.cpus;
  const auto narrow = [&](const CpuSet& cpus, const std::string& name) {
    if (!cpus.includes(allowed)) usable.name = name;
    allowed &= cpus;
  };
  if (shape.posting.confined) narrow(*shape.posting.confined, "its batch job");
  if (bounds) narrow(bounds->cpus, bounds->name);
  if (bounds && bounds->memory && request.declares_memory()) {
    usable.name = bounds->name;
    usable.memory = *bounds->memory;
  }

  Shape::Option option{.partition = index, .cpus = shape.pinned};
  for (const Part& part : request.parts) {
    const CpuSet eligible = eligible_cpus(machine, site, request, part) & allowed;
    if (const CpuSet outside = pinned_cpus(part) - eligible; !outside.empty()) {
      throw Error("-cc names CPU {}, which {} cannot give it; choose from {}",
                  excerpt(format_ids(outside)), usable.name,
                  eligible.empty() ? "other nodes" : format_ids(eligible));
    }
    option.eligible.push_back(part.pinned.empty() ? eligible - shape.pinned : CpuSet{});
    option.cpus |= option.eligible.back();
    usable.units.push_back(machine.count_units(option.eligible.back(), request.msp));
  }
  for (const Need& need : lay_out(site.summary(), request, usable)) {
    option.layouts.push_back(need.layout);
  }
  if (option.layouts.empty()) throw Error("{}", refusal(site.summary(), request, usable));
  return option;
}

std::size_t hash_of(const Posting& posting) {
  constexpr std::size_t kPrime = 1000003;
  std::size_t hash = posting.uid;
  for (const Part& part : posting.request.parts) {
    const Nid first = part.nodes && !part.nodes->empty() ? *part.nodes->begin() : 0;
    for (const Bytes value :
         {Bytes{part.pes}, Bytes{part.depth}, part.memory_per_pe, Bytes{first}}) {
      hash = hash * kPrime + value;
    }
  }
  return hash;
}

bool placed_alike(const Posting& left, const Posting& right) {
  const auto key = [](const Posting& posting) {
    const Request& r = posting.request;
    return std::tie(r.parts, r.msp, r.accelerated, r.exclusive, r.strict_memory, r.specialized_cpus,
                    r.least_pes, r.priority, r.partition, posting.uid, posting.user, posting.groups,
                    posting.batch, posting.confined, posting.reservation, r.gpus, posting.job_gpus);
  };
  return key(left) == key(right);
}

}  // namespace

Shape::Shape(const Machine& machine, const Site& site, const Posting& source,
             const std::optional<Bounds>& bounds)
    : posting(source) {
  const Request& request = posting.request;
  check_request(site.summary(), request, site.settings().gasids);
  for (const Part& part : request.parts) {
    check_names(machine, site, part);
    pinned |= pinned_cpus(part);
    if (!part.soft_labels.empty()) preferred |= machine.cpus_of(site.labelled(part.soft_labels));
  }

  // If none will do, the partition with the most CPUs has the most useful refusal.
  std::pair<unsigned, std::string> refused;
  for (const unsigned index : partitions_for(site, posting)) {
    try {
      options.push_back(option_in(machine, site, *this, index, bounds));
    } catch (const Error& error) {
      const CpuSet& own = site.partitions()[index].cpus;
      refused = std::max(refused, {(bounds ? own & bounds->cpus : own).size(), error.what()});
    }
  }
  if (options.empty()) throw Error("{}", refused.second);
  cpus = static_cast<unsigned>(least_cpus(site.summary(), request)) + pinned.size();
  memory = least_memory(site.summary(), request);
  gpus = site.gpus().suiting(posting);
  arena = request.gpu_count() > 0 ? UINT_MAX : options.front().partition;
}

std::shared_ptr<const Shape> ShapeCache::find(const Posting& posting) const {
  const auto [first, last] = shapes_.equal_range(hash_of(posting));
  const auto found = std::find_if(
      first, last, [&](const auto& entry) { return placed_alike(entry.second->posting, posting); });
  return found == last ? nullptr : found->second;
}

void ShapeCache::keep(const std::shared_ptr<const Shape>& shape) {
  constexpr std::size_t kSpare = 64;
  if (shapes_.size() >= sweep_at_) {
    std::erase_if(shapes_, [](const auto& entry) { return entry.second.use_count() == 1; });
    sweep_at_ = shapes_.size() + shapes_.size() / 8 + kSpare;
  }
  shapes_.emplace(hash_of(shape->posting), shape);
}

}  // namespace psched::gang
