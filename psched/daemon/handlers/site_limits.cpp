#include "psched/daemon/handlers/site_limits.h"

#include <algorithm>

#include "config/spelling.h"
#include "psched/daemon/handlers/parameters.h"
#include "psched/daemon/rpc/system_directory.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {
namespace {

using LimitRow = protocol::UserLimits::Row;

std::string about_unknown(const limits::Database::Mention& mention) {
  return fmt::format("{}: there is no {} '{}', so the line holds for nobody; check its spelling",
                     mention.where, mention.is_group ? "group" : "user", excerpt(mention.name));
}

LimitRow row_for(auto name, const limits::Limit& limit, std::string_view holds_for) {
  return {.name = std::string(name_of(name)),
          .value = format_amount(name, limit.value),
          .holds_for = std::string(holds_for),
          .source = fmt::format("{}, line {}", limit.source, limit.line)};
}

void add_domain_rows(const limits::Allowance& allowance, limits::Domain domain,
                     std::vector<LimitRow>& rows) {
  for (const auto& [rule, limit] : allowance.rules) {
    if (is_time(rule)) rows.push_back(row_for(rule, limit, name_of(domain)));
  }
  for (const auto& [resource, limit] : allowance.limits)
    rows.push_back(row_for(resource, limit, name_of(domain)));
}

}  // namespace

Warnings warnings_about(const limits::Database& database) {
  Warnings warnings = database.loopholes();
  for (const limits::Database::Mention& mention : database.mentions()) {
    if (!(mention.is_group ? look_up_group : look_up_user)(mention.name).id)
      warnings.push_back(about_unknown(mention));
  }
  return warnings;
}

void SiteLimits::load(const Settings& settings) {
  check_not_open_to_all(settings.limits_file);
  deps_.allocations.configure(settings);
  for (auto& [apid, reason] : deps_.link.recheck_limits())
    deps_.lifecycle.fail(apid, std::move(reason));
}

void SiteLimits::find_warnings(std::function<void(Warnings)> then) {
  const limits::Database& database = deps_.allocations.database();
  check_next(
      std::make_shared<Check>(Check{{database.mentions().rbegin(), database.mentions().rend()},
                                    database.loopholes(),
                                    std::move(then)}));
}

// One at a time, as a file may name thousands.
void SiteLimits::check_next(const std::shared_ptr<Check>& check) {
  if (check->left.empty()) {
    for (const std::string& warning : check->warnings) log::warning("{}", warning);
    return check->then(std::move(check->warnings));
  }
  const auto take = [this, check](const std::optional<DirectoryEntry>& found) {
    if (found && !found->id) check->warnings.push_back(about_unknown(check->left.back()));
    check->left.pop_back();
    if (!found) {
      check->warnings.emplace_back(
          "the directory of users does not answer, so the names in the limits file are unchecked");
      check->left.clear();
    }
    deps_.loop.post([this, check] { check_next(check); });
  };
  const limits::Database::Mention next = check->left.back();
  next.is_group ? deps_.directory.find_group(next.name, kNameWanted, take)
                : deps_.directory.find_user(next.name, kNameWanted, take);
}

void SiteLimits::handle(const ClientPtr& client, const protocol::QueryLimits& query) {
  const auto answer = [this, client](const std::optional<DirectoryEntry>& user) {
    client->serve([&] { client->reply(report(answered(user))); });
  };
  query.user.empty() ? deps_.directory.identify(client->peer(), kNameNeeded, answer)
                     : deps_.directory.find_user(query.user, kNameNeeded, answer);
}

protocol::UserLimits SiteLimits::report(const DirectoryEntry& user) const {
  using limits::Domain;
  using limits::Rule;
  if (!user.id) {
    throw Rejection(protocol::Cause::unknown,
                    "there is no user '{}'; give one that exists, or a number", excerpt(user.name));
  }
  const limits::Database& database = deps_.allocations.database();
  const limits::Person person{user.name, user.groups, user.id};
  protocol::UserLimits shown{.file = deps_.settings.limits_file,
                             .share = {.uid = *user.id, .user = user.name},
                             .half_life = deps_.settings.half_life};
  for (const gang::UserStatus& known : deps_.accounts.status()) {
    if (known.uid == *user.id) shown.share = known;
  }
  shown.share.weight = database.weight(person);

  const limits::Rules rules = database.find(Domain::BA, person).rules;
  shown.rows.push_back(rules.contains(Rule::weight)
                           ? row_for(Rule::weight, rules.at(Rule::weight), "the user")
                           : LimitRow{"weight", "1", "the user", "", "psched's default"});
  for (const limits::Quota& quota : database.quotas(person)) {
    for (const auto& [total, limit] : quota.totals) {
      LimitRow& row = shown.rows.emplace_back(
          row_for(total, limit, is_group_total(total) ? quota.holder : "the user"));
      row.in_use = describe_use(total, deps_.scheduler.pool(quota.holder));
    }
  }
  for (const Domain domain : {Domain::IA, Domain::BA, Domain::IC, Domain::BC})
    add_domain_rows(database.find(domain, person), domain, shown.rows);
  return shown;
}

}  // namespace psched::daemon
