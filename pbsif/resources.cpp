#include "pbsif/resources.h"

#include <algorithm>
#include <array>
#include <vector>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"

namespace psched::pbsif {
namespace {

using limits::Resource;

constexpr std::array<std::string_view, 16> kOurNames{
    "mppe",    "mppssp", "mppfile",  "pmppt",     "pmppmem", "pmppvmem", "mppwidth", "mppdepth",
    "mppnppn", "mppmem", "mppnodes", "mpplabels", "mpparch", "mpptime",  "mpphost",  "ngpus"};

constexpr std::array<std::string_view, 28> kPbsNames{
    "aoe",           "arch",         "cput",    "eoe",           "file",
    "host",          "max_walltime", "mem",     "min_walltime",  "mpiprocs",
    "naccelerators", "ncpus",        "nice",    "nodect",        "nodes",
    "ompthreads",    "pcput",        "place",   "pmem",          "preempt_targets",
    "pvmem",         "select",       "site",    "soft_walltime", "software",
    "vmem",          "vnode",        "walltime"};

// Splits at the commas outside quotes, and drops the quotes. A piece without '=' goes on the value
// before it, since a shell has often eaten the quotes of mppnodes="5,6,7".
std::vector<std::string> split_list(std::string_view list) {
  std::vector<std::string> pieces(1);
  char quote = 0;
  for (const char letter : list) {
    if (letter == quote || (quote == 0 && (letter == '"' || letter == '\''))) {
      quote = quote == 0 ? letter : '\0';
    } else if (letter == ',' && quote == 0) {
      pieces.emplace_back();
    } else {
      pieces.back() += letter;
    }
  }
  if (quote != 0) throw Error("a {} is never closed in '{}'", quote, printable(list));

  std::vector<std::string> items;
  bool takes_more = false;
  for (const std::string& piece : pieces) {
    if (trim(piece).empty()) continue;
    if (const std::size_t equals = piece.find('='); equals != std::string::npos) {
      const std::string name = lowered(trim(piece.substr(0, equals)));
      takes_more = name == "mppnodes" || name == "mpplabels";
      items.push_back(piece);
    } else if (takes_more) {
      items.back() += ',' + piece;
    } else {
      throw Error("'{}' has no value; write the list as in mppe=4,pmppmem=1gb", printable(piece));
    }
  }
  return items;
}

// False if the name says nothing of the shape.
bool apply_to_shape(gang::Part& part, std::string_view name, std::string_view value) {
  const auto count = [&](int least) {
    return static_cast<unsigned>(parse_integer(value, least, 1'000'000));
  };
  if (name == "mppwidth") {
    part.pes = count(0);
  } else if (name == "mppdepth") {
    part.depth = std::max(1U, count(0));
  } else if (name == "mppnppn") {
    part.pes_per_node = count(0);
  } else if (name == "mppmem") {
    part.memory_per_pe = parse_size(value, 1);
  } else if (name == "mppnodes") {
    part.nodes = parse_ids<NodeSet>(value);
  } else if (name == "mpplabels") {
    for (const std::string_view label : split(value, ',')) {
      if (!trim(label).empty()) part.hard_labels.emplace_back(trim(label));
    }
  } else if (name == "mpparch") {
    part.architecture = value;
  } else {
    return false;
  }
  return true;
}

void check_value(const std::string& name, std::string_view value) {
  if (value.empty()) throw Error("the value is missing");
  if (printable(value) != value || value.find_first_of("\"'") != std::string_view::npos) {
    throw Error("'{}' has a quote or a control character", printable(value));
  }
  if (const auto resource = enum_named<Resource>(name)) limits::parse_amount(*resource, value);
  if (name == "mpptime") parse_duration(value);
  if (name == "ngpus") parse_integer(value, 0, kMaxId);
  gang::Part trial;
  apply_to_shape(trial, name, value);
}

}  // namespace

std::string_view Resources::help() {
  return "Limits: mppe, mppssp, mppfile, pmppt, pmppmem, pmppvmem, ngpus\n"
         "For aprun -B: mppwidth, mppdepth, mppnppn, mppmem, mppnodes, mpplabels, mpparch, mpptime";
}

void Resources::add(std::string_view list) {
  for (const std::string_view item : split_list(list)) {
    const std::size_t equals = item.find('=');
    set(trim(item.substr(0, equals)), trim(item.substr(equals + 1)));
  }
}

void Resources::set(std::string_view typed_name, std::string_view value) {
  const std::string name = lowered(typed_name);
  if (std::ranges::count(kPbsNames, name) != 0) return;
  if (std::ranges::count(kOurNames, name) == 0) {
    const auto meant = closest(name, {kOurNames.begin(), kOurNames.end()});
    throw Error("there is no resource '{}'; {}", printable(typed_name),
                meant ? fmt::format("did you mean {}?", *meant) : "--help lists them");
  }
  try {
    check_value(name, value);
  } catch (const Error& error) {
    throw Error("{}: {}", name, error.what());
  }
  if (const std::string& kept = values_.try_emplace(name, value).first->second; kept != value) {
    throw Error("{} is given twice, as {} and as {}; keep one", name, kept, value);
  }
}

std::string Resources::list() const {
  std::string text;
  for (const auto& [name, value] : values_) {
    const std::string_view quote = value.find(',') == std::string::npos ? "" : "\"";
    text += fmt::format("{0}{1}={3}{2}{3}", text.empty() ? "" : ",", name, value, quote);
  }
  return text;
}

limits::Limits Resources::limits(const std::string& source) const {
  limits::Limits found;
  for (const auto& [name, value] : values_) {
    if (const auto resource = enum_named<Resource>(name)) {
      found[*resource] = {limits::parse_amount(*resource, value), source};
    }
  }
  const auto given = [&](Resource unit) { return found.contains(unit); };
  const auto grants = [&](Resource unit) { return given(unit) && found.at(unit).value > 0; };
  if (values_.contains("mppwidth") && (given(Resource::mppe) || given(Resource::mppssp)) &&
      !grants(Resource::mppe) && !grants(Resource::mppssp)) {
    if (const auto part = shape()) {
      found[Resource::mppssp] = {std::uint64_t{part->pes} * part->depth, source};
    }
  }
  return found;
}

std::optional<gang::Part> Resources::shape() const {
  gang::Part part;
  bool said = false;
  for (const auto& [name, value] : values_) said |= apply_to_shape(part, name, value);
  // A site may give every job mppwidth=0 by default.
  if (!said || part.pes == 0) return std::nullopt;
  return part;
}

std::optional<Duration> Resources::cpu_time() const {
  const auto found = values_.find("mpptime");
  if (found == values_.end()) return std::nullopt;
  return std::chrono::seconds(limits::parse_amount(Resource::pmppt, found->second));
}

unsigned Resources::gpus() const {
  const auto found = values_.find("ngpus");
  return found == values_.end() ? 0 : static_cast<unsigned>(parse_integer(found->second));
}

limits::Processors processors_of(const gang::Request& request) {
  limits::Processors count;
  for (const gang::Part& part : request.parts) {
    (request.msp ? count.msps : count.ssps) += std::uint64_t{part.pes} * part.depth;
  }
  return count;
}

}  // namespace psched::pbsif
