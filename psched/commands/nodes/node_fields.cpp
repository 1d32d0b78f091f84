#include "psched/commands/nodes/node_fields.h"

#include <algorithm>
#include <array>
#include <bit>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"
#include "psched/commands/common/snapshot_queries.h"

namespace psched::commands {
namespace {

using Node = const gang::NodeStatus&;

template <std::uint64_t kValue>
FieldValue constant_field(Node /*node*/) {
  return kValue;
}

template <std::size_t kNumber>
FieldValue label_field(Node node) {
  return std::get<kNumber>(node.attributes.labels);
}

// A bit for each CPU, as far as 64 bits go.
FieldValue core_mask(Node node) {
  return node.cpus.size() >= 64 ? UINT64_MAX : (std::uint64_t{1} << node.cpus.size()) - 1;
}

FieldValue threads_per_core(Node node) {
  return node.cores == 0 ? 0 : (node.cpus.size() + node.cores - 1) / node.cores;
}

// ALPS's codes for an XT node that runs Compute Node Linux.
constexpr std::uint64_t kXtArchitecture = 2;
constexpr std::uint64_t kLinuxClass = 2;
constexpr std::uint64_t kPageSizeLog2 = std::countr_zero(kPageSize);

constexpr std::array<NodeField, 19> kNodeFields{{
    {"nodeid", [](Node node) { return FieldValue(node.nid); }},
    {"archtype", constant_field<kXtArchitecture>},
    {"osclass", constant_field<kLinuxClass>},
    {"coremask", core_mask},
    {"numcores", [](Node node) { return FieldValue(node.cpus.size()); }},
    {"cpus_per_cu", threads_per_core},
    {"availmem", [](Node node) { return FieldValue(node.memory / kMiB); }},
    {"pageszl2", constant_field<kPageSizeLog2>},
    {"pagesz", constant_field<kPageSize>},
    {"clockmhz", [](Node node) { return FieldValue(node.clock_mhz); }},
    {"label0", label_field<0>},
    {"label1", label_field<1>},
    {"label2", label_field<2>},
    {"label3", label_field<3>},
    {"nodename", [](Node node) { return FieldValue(node_name(node)); }},
    {"status", [](Node node) { return FieldValue(std::string(name_of(node.attributes.state))); }},
    {"mode", [](Node node) { return FieldValue(std::string(name_of(node.attributes.role))); }},
    {"partition", [](Node node) { return FieldValue(node.partition); }},
    {"numa_nodes", [](Node node) { return FieldValue(node.numa.size()); }},
}};

// What other displays call the same things.
constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kFieldAliases{{
    {"nid", "nodeid"},
    {"cores", "numcores"},
    {"state", "status"},
    {"role", "mode"},
    {"pagesz12", "pageszl2"},
}};

}  // namespace

std::span<const NodeField> node_fields() { return kNodeFields; }

const NodeField& node_field(std::string_view name) {
  for (const auto& [alias, meant] : kFieldAliases) {
    if (same_letters(name, alias)) name = meant;
  }
  std::vector<std::string> names;
  for (const NodeField& field : kNodeFields) {
    if (same_letters(name, field.name)) return field;
    names.emplace_back(field.name);
  }
  const std::optional<std::string> meant = closest(name, names);
  throw UsageError("nodes have no field '{}' ({})", excerpt(name),
                   meant ? "did you mean " + *meant + "?" : "cnselect -l lists them");
}

std::string to_text(const FieldValue& value) {
  const auto* count = std::get_if<std::uint64_t>(&value);
  return count != nullptr ? std::to_string(*count) : std::get<std::string>(value);
}

}  // namespace psched::commands
