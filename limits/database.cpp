#include "limits/database.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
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
  if (words.size() < length + 1) throw Error("the line ends too soon; {}", kGoodLine);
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

[[noreturn]] void reject_name(std::string_view name) {
  std::vector<std::string> known;
  for (const std::string_view each : names_of(Resource{})) known.emplace_back(each);
  for (const std::string_view each : names_of(Rule{})) known.emplace_back(each);
  if (const auto meant = closest(name, known))
    throw Error("there is no limit '{}'; did you mean {}?", excerpt(name), *meant);
  throw Error("there is no limit '{}'; use one of {}", excerpt(name), fmt::join(known, ", "));
}

std::uint64_t parse_value(auto key, std::string_view text) try {
  return same_letters(text, "unlimited") ? kUnlimited : parse_amount(key, text);
} catch (const Error& error) {
  throw Error("{}: {}", name_of(key), error.what());
}

void check_place(Rule rule, const std::string& subject, const std::vector<Domain>& domains) {
  const auto has = [&](Domain domain) { return std::ranges::count(domains, domain) > 0; };
  if (!is_time(rule) && !(has(Domain::IA) && has(Domain::BA))) {
    throw Error("{} holds over all applications; put it on a line with no domain", name_of(rule));
  }
  if (is_group_total(rule) && !subject.starts_with("group ")) {
    throw Error("{} is a total over a group's members; put it on a line that starts with group",
                name_of(rule));
  }
}

// Both keep what `into` has already, unless the second finds more.
void fill(Allowance& into, Allowance from) {
  into.limits.merge(from.limits);
  into.rules.merge(from.rules);
}

void raise(auto& into, const auto& from) {
  for (const auto& [key, limit] : from) {
    Limit& kept = into.try_emplace(key, limit).first->second;
    if (limit.value > kept.value) kept = limit;
  }
}

bool is_lifted(const auto& entry) { return entry.second.value == kUnlimited; }

void drop_lifted(auto& limits) {
  std::erase_if(limits, [](const auto& entry) { return is_lifted(entry); });
}

bool sets(const Allowance& allowance, Resource key) { return allowance.limits.contains(key); }
bool sets(const Allowance& allowance, Rule key) { return allowance.rules.contains(key); }

}  // namespace

Database Database::parse(std::string_view content, std::string_view name) {
  Database database;
  database.name_ = printable(name);
  read_numbered_lines(content, name, std::bind_front(&Database::read_line, &database));
  return database;
}

void Database::read_line(const std::vector<std::string>& words, unsigned line) {
  Words rest = words;
  const std::string subject = take_subject(rest);
  const std::vector<std::string> items = items_of(rest);
  const auto first_limit = std::ranges::find_if(
      items, [](const std::string& item) { return item.find('=') != std::string::npos; });

  std::vector<Domain> domains;
  for (const std::string& word : Words(items.begin(), first_limit)) {
    std::ranges::copy(parse_domain(word), std::back_inserter(domains));
  }
  if (domains.empty()) domains = parse_domain("all");
  if (first_limit == items.end()) throw Error("the line sets no limit; {}", kGoodLine);

  const std::string source = printable(fmt::format("{} in {}", subject, name_));
  for (const std::string& item : Words(first_limit, items.end())) {
    add(subject, domains, item, {.source = source, .line = line});
  }
  if (subject == "default") return;
  mentions_.push_back({subject.starts_with("group "), words[1], fmt::format("{}:{}", name_, line)});
}

void Database::add(const std::string& subject, const std::vector<Domain>& domains,
                   std::string_view item, Limit limit) {
  const std::size_t equals = item.find('=');
  if (equals == std::string_view::npos) {
    throw Error("'{}' is not a NAME=VALUE limit; {}", excerpt(item), kGoodLine);
  }
  const std::string name = lowered(item.substr(0, equals));
  const auto resource = enum_named<Resource>(name);
  const auto rule = enum_named<Rule>(name);
  if (!resource && !rule) reject_name(name);
  const std::string_view value = item.substr(equals + 1);
  limit.value = resource ? parse_value(*resource, value) : parse_value(*rule, value);
  if (rule) check_place(*rule, subject, domains);
  if (rule == Rule::weight && limit.value == kUnlimited) throw Error("weight: give a number");
  has_weights_ |= rule == Rule::weight;
  if (rule && is_group_total(*rule)) {
    group_totals_[subject][*rule] = limit;
    return;
  }

  bool holds = false;
  for (const Domain domain : domains) {
    if (resource ? !holds_in(domain, *resource) : is_for_commands(domain)) continue;
    Allowance& entry = entries_[{domain, subject}];
    (resource ? entry.limits[*resource] : entry.rules[*rule]) = limit;
    holds = true;
  }
  if (!holds) throw Error("{} limits only applications; give it to IA or BA", name);
}

const Allowance& Database::entries(Domain domain, const std::string& subject) const {
  static const Allowance none;
  const auto found = entries_.find({domain, subject});
  return found == entries_.end() ? none : found->second;
}

Allowance Database::merged(Domain domain, const Person& person) const {
  Allowance of_groups;
  for (const std::string& group : person.groups) {
    const Allowance& entry = entries(domain, "group " + group);
    raise(of_groups.limits, entry.limits);
    raise(of_groups.rules, entry.rules);
  }
  Allowance found = entries(domain, "user " + person.user);
  if (person.uid) fill(found, entries(domain, fmt::format("user {}", *person.uid)));
  fill(found, std::move(of_groups));
  fill(found, entries(domain, "default"));
  return found;
}

Allowance Database::find(Domain domain, const Person& person,
                         std::optional<Domain> fallback) const {
  if (entries_.empty()) return {};
  Allowance found = merged(domain, person);
  if (fallback) fill(found, merged(*fallback, person));
  drop_lifted(found.limits);
  drop_lifted(found.rules);
  return found;
}

std::vector<Quota> Database::quotas(const Person& person) const {
  std::vector<Quota> all{{"user " + person.user, find(Domain::BA, person).rules}};
  std::erase_if(all.front().totals, [](const auto& entry) { return !is_total(entry.first); });
  for (const auto& [group, totals] : group_totals_) {
    if (std::ranges::count(person.groups, group.substr(group.find(' ') + 1)) == 0) continue;
    drop_lifted(all.emplace_back(Quota{printable(group), totals}).totals);
  }
  std::erase_if(all, [](const Quota& quota) { return quota.totals.empty(); });
  return all;
}

double Database::weight(const Person& person) const {
  if (!has_weights_) return 1;
  const Rules rules = find(Domain::BA, person).rules;
  const auto found = rules.find(Rule::weight);
  return found == rules.end() ? 1 : static_cast<double>(found->second.value) / kUnitWeight;
}

// Whether the subject's line, or the default, says anything of it.
bool Database::settles(Domain domain, const std::string& subject, const auto& key) const {
  return sets(entries(domain, subject), key) || sets(entries(domain, "default"), key);
}

std::vector<std::string> Database::loopholes() const {
  std::map<std::pair<unsigned, std::string_view>, std::string> by_line;
  for (const auto& [key, entry] : entries_) {
    const auto& [domain, subject] = key;
    const auto check = [&, domain = domain, &subject = subject](const auto& set) {
      const auto& [name, limit] = set;
      if (domain != Domain::IA || is_lifted(set) || settles(Domain::BA, subject, name)) return;
      by_line.try_emplace(
          {limit.line, "BA"},
          fmt::format("{0} holds only in IA, so an aprun without a terminal is free of it; write "
                      "IA,BA, or give BA a {0} of its own",
                      name_of(name)));
    };
    std::ranges::for_each(entry.limits, check);
    std::ranges::for_each(entry.rules, check);
    const auto ssps = entry.limits.find(Resource::mppssp);
    if (ssps == entry.limits.end() || is_lifted(*ssps) || settles(domain, subject, Resource::mppe))
      continue;
    by_line[{ssps->second.line, "MSP"}] = "mppssp alone does not limit aprun --msp; add mppe=0";
  }
  std::vector<std::string> sentences;
  sentences.reserve(by_line.size());
  for (const auto& [key, text] : by_line)
    sentences.push_back(fmt::format("{}:{}: {}", name_, key.first, text));
  return sentences;
}

}  // namespace psched::limits
