#include "limits/database.h"

#include <limits>
#include <span>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"

namespace psched::limits {
namespace {

// Stands in an entry that lifts a broader one's limit.
constexpr std::uint64_t kUnlimited = std::numeric_limits<std::uint64_t>::max();

constexpr std::string_view kGoodLine = "write it as in: user alice IA,BA mppe=4 pmppmem=2gb";

using Words = std::span<const std::string>;

// A number is looked up as std::to_string spells it.
std::string_view without_leading_zeros(std::string_view word) {
  if (word.empty() || word.find_first_not_of("0123456789") != std::string_view::npos) return word;
  return word.substr(std::min(word.find_first_not_of('0'), word.size() - 1));
}

std::string take_subject(Words& words) {
  const std::string kind = lowered(words.front());
  const std::size_t length = kind == "default" ? 1 : 2;
  if (kind != "default" && kind != "group" && kind != "user") {
    throw Error("a line starts with default, group or user, not '{}'; {}", excerpt(words.front()),
                kGoodLine);
  }
  if (words.size() < length + 2) throw Error("the line ends too soon; {}", kGoodLine);
  std::string subject =
      length == 1 ? kind : fmt::format("{} {}", kind, without_leading_zeros(words[1]));
  words = words.subspan(length);
  return subject;
}

// Commas separate as blanks do, so that a qsub list can be pasted in, and blanks may surround '='.
std::vector<std::string> items_of(Words words) {
  std::vector<std::string> items;
  for (const std::string& word : words) {
    for (const std::string_view piece : split(word, ',')) {
      if (!items.empty() && (piece.starts_with('=') || items.back().ends_with('='))) {
        items.back() += piece;
      } else if (!piece.empty()) {
        items.emplace_back(piece);
      }
    }
  }
  return items;
}

// Nothing places or watches a job's ordinary commands, so only the kernel's own limits hold there.
bool holds_in(Domain domain, Resource resource) {
  return !is_for_commands(domain) || (resource != Resource::mppe && resource != Resource::mppssp &&
                                      resource != Resource::pmppmem);
}

std::vector<Domain> parse_domain(std::string_view word) {
  std::vector<Domain> domains;
  for (const Domain domain : {Domain::IA, Domain::BA, Domain::IC, Domain::BC}) {
    if (same_letters(word, "all") || same_letters(word, name_of(domain))) domains.push_back(domain);
  }
  if (domains.empty()) {
    throw Error("'{}' is neither a domain (IA, BA, IC, BC or all) nor a NAME=VALUE limit; {}",
                excerpt(word), kGoodLine);
  }
  return domains;
}

std::pair<Resource, std::uint64_t> parse_entry(std::string_view item) {
  const std::size_t equals = item.find('=');
  if (equals == std::string_view::npos) {
    throw Error("'{}' is not a NAME=VALUE limit; {}", excerpt(item), kGoodLine);
  }
  const std::string name = lowered(item.substr(0, equals));
  const auto resource = enum_named<Resource>(name);
  if (!resource) {
    throw Error(
        "there is no limit '{}'; use mppe, mppssp, mppfile, pmppt, pmppmem, pmppvmem or core",
        excerpt(name));
  }
  const std::string_view value = item.substr(equals + 1);
  try {
    return {*resource,
            same_letters(value, "unlimited") ? kUnlimited : parse_amount(*resource, value)};
  } catch (const Error& error) {
    throw Error("{}: {}", name, error.what());
  }
}

}  // namespace

Database Database::parse(std::string_view content, std::string_view name) {
  Database database;
  read_lines(content, name, [&](const auto& words) { database.read_line(words, name); });
  return database;
}

void Database::read_line(const std::vector<std::string>& words, std::string_view name) {
  Words rest = words;
  const std::string subject = take_subject(rest);
  const std::vector<std::string> items = items_of(rest);
  const auto first_limit = std::ranges::find_if(
      items, [](const std::string& item) { return item.find('=') != std::string::npos; });
  std::vector<Domain> domains;
  for (const std::string& word : Words(items.begin(), first_limit)) {
    std::ranges::copy(parse_domain(word), std::back_inserter(domains));
  }
  if (domains.empty()) throw Error("the line names no domain; {}", kGoodLine);
  if (first_limit == items.end()) throw Error("the line sets no limit; {}", kGoodLine);

  const std::string source = printable(fmt::format("{} in {}", subject, name));
  for (const std::string& item : Words(first_limit, items.end())) {
    const auto [resource, value] = parse_entry(item);
    bool holds = false;
    for (const Domain domain : domains) {
      if (!holds_in(domain, resource)) continue;
      entries_[{domain, subject}][resource] = {value, source};
      holds = true;
    }
    if (!holds) throw Error("{} limits only applications; give it to IA or BA", name_of(resource));
  }
}

const Limits& Database::entries(Domain domain, const std::string& subject) const {
  static const Limits none;
  const auto found = entries_.find({domain, subject});
  return found == entries_.end() ? none : found->second;
}

Limits Database::find(Domain domain, const std::string& user,
                      const std::vector<std::string>& groups, std::optional<UserId> uid) const {
  Limits of_groups;
  for (const std::string& group : groups) {
    for (const auto& [resource, limit] : entries(domain, "group " + group)) {
      Limit& kept = of_groups.try_emplace(resource, limit).first->second;
      if (limit.value > kept.value) kept = limit;
    }
  }
  // Merging keeps what is there already.
  Limits found = entries(domain, "user " + user);
  if (uid) found.merge(Limits(entries(domain, fmt::format("user {}", *uid))));
  found.merge(of_groups);
  found.merge(Limits(entries(domain, "default")));
  std::erase_if(found, [](const auto& entry) { return entry.second.value == kUnlimited; });
  return found;
}

}  // namespace psched::limits
