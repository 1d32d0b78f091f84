// sacctmgr: lists the cluster, its accounts and its one quality of service. Accounts are only
// labels here, so a user has their own name's, and any that a job of theirs has had.
#include <algorithm>
#include <set>

#include "config/spelling.h"
#include "config/text.h"
#include "psched/slurm_commands/columns.h"
#include "psched/slurm_commands/command.h"
#include "psched/slurm_commands/login.h"
#include "psched/slurm_commands/session.h"

namespace psched::slurm_commands {
namespace {

struct Association {
  std::string user;
  std::string account;
  std::string name;  // Of the thing that is listed.
};

using Entry = const Association&;

std::string unlimited(Entry /*entry*/) { return ""; }

// clang-format off
constexpr auto kAssociationFields = std::to_array<Field<Association>>({
  {{0, "Name", "", 10}, [](Entry entry) { return entry.name; }},
  {{0, "User Users", "User", 10}, [](Entry entry) { return entry.user; }},
  {{0, "Account Accounts Acct", "Account", 10}, [](Entry entry) { return entry.account; }},
  {{0, "DefaultAccount", "Def Acct", 10}, [](Entry entry) { return entry.user; }},
  {{0, "AdminLevel", "Admin", 9}, [](Entry entry) { return std::string(entry.user == "root" ? "Administrator" : "None"); }},
  {{0, "Description", "Descr", 20}, [](Entry entry) { return entry.account; }},
  {{0, "Organization", "Org", 20}, [](Entry entry) { return entry.account; }},
  {{0, "Cluster Clusters", "Cluster", 10}, [](Entry) { return std::string(kDefaultPartition); }},
  {{0, "ControlHost", "", 15}, [](Entry) { return std::string("127.0.0.1"); }},
  {{0, "QOS QosLevel", "QOS", 20}, [](Entry) { return std::string(kDefaultQos); }},
  {{0, "Share Shares FairShare", "Share", 9}, [](Entry) { return std::string("1"); }},
  {{0, "Priority", "", 10}, [](Entry entry) { return std::string(entry.name == kDefaultQos ? "0" : ""); }},
  {{0, "DefaultQOS", "Def QOS", 9}, unlimited},
  {{0, "Partition", "", 10}, unlimited},
  {{0, "Flags", "", 40}, unlimited},
  {{0, "MaxJobs GrpJobs", "", 7}, unlimited},
  {{0, "MaxNodes MaxCPUs", "", 8}, unlimited},
  {{0, "MaxSubmit GrpSubmit MaxJobsPU MaxJobsPA", "", 9}, unlimited},
  {{0, "MaxWall GrpWall MaxSubmitPU MaxSubmitPA", "", 11}, unlimited},
  {{0, "MaxTRES GrpTRES MinTRES MaxTRESPU MaxTRESPA MaxTRESMins GrpTRESMins", "", 13}, unlimited},
  {{0, "MaxTRESPerNode", "", 14}, unlimited},
  {{0, "MaxSubmitJobs", "MaxSubmit", 9}, unlimited},
  {{0, "MaxJobsPerUser", "MaxJobsPU", 9}, unlimited},
  {{0, "MaxSubmitJobsPerUser", "MaxSubmitPU", 11}, unlimited},
  {{0, "MaxTRESPerUser", "MaxTRESPU", 13}, unlimited},
  {{0, "MaxTRESPerJob", "MaxTRES", 13}, unlimited},
  {{0, "MaxWallDurationPerJob", "MaxWall", 11}, unlimited},
});

struct Entity {
  std::string_view name;
  std::string_view usual_fields;
};

constexpr auto kEntities = std::to_array<Entity>({
  {"associations", "Cluster,Account,User,Partition,Share,Priority,MaxJobs,MaxTRES,MaxSubmit,MaxWall,QOS,DefaultQOS"},
  {"accounts", "Account,Description,Organization"},
  {"clusters", "Cluster,ControlHost,Share,QOS,DefaultQOS"},
  {"qos", "Name,Priority,MaxTRES,MaxWall,MaxJobsPU,MaxSubmitPU"},
  {"users", "User,DefaultAccount,AdminLevel"},
});
// clang-format on

// As in "user ann withassoc where account=a,b format=account%20".
struct Query {
  Entity entity;
  Words users;
  Words accounts;
  Words names;
  Words fields;
  bool with_associations = false;
};

bool abbreviates(std::string_view typed, std::string_view word) {
  return !typed.empty() && word.starts_with(lowered(typed));
}

Query read_query(const Arguments& arguments) {
  const Words& words = arguments.operands;
  if (words.size() < 2 || !(abbreviates(words[0], "show") || abbreviates(words[0], "list")))
    throw UsageError("only show and list can be honoured; psched's limits are in its limits file");
  const auto* entity = std::ranges::find_if(
      kEntities, [&](const Entity& each) { return abbreviates(words[1], each.name); });
  if (entity == kEntities.end())
    throw UsageError("'{}' cannot be shown: psched has no such record", excerpt(words[1]));
  Query query{.entity = *entity, .with_associations = arguments.has("--associations")};
  for (const std::string& word : std::span(words).subspan(2)) {
    query.with_associations |= same_letters(word, "withassoc");
    if (same_letters(word, "where") || lowered(word).starts_with("with")) continue;
    const std::size_t equals = word.find('=');
    std::string key = equals == std::string::npos ? "names" : word.substr(0, equals);
    if (abbreviates(key, "names") && (entity->name == "users" || entity->name == "accounts"))
      key = entity->name;
    const std::array lists{std::pair{"users", &query.users}, std::pair{"accounts", &query.accounts},
                           std::pair{"names", &query.names}, std::pair{"format", &query.fields}};
    const auto* list =
        std::ranges::find_if(lists, [&](const auto& each) { return abbreviates(key, each.first); });
    if (list == lists.end()) continue;  // Such as the cluster, of which there is one.
    for (const std::string_view item : split(std::string_view(word).substr(equals + 1), ','))
      list->second->emplace_back(item);
  }
  return query;
}

std::set<std::string> accounts_of(const std::string& user) {
  std::set<std::string> accounts{user};
  for (const protocol::JobStatus& job : Session().jobs({.user = user, .ended = true}))
    accounts.insert(JobRow{&job}.account());
  return accounts;
}

std::vector<Association> answer(const Query& query) {
  const std::string_view entity = query.entity.name;
  std::vector<Association> entries;
  if (entity == "clusters") return {{.name = std::string(kDefaultPartition)}};
  if (entity == "qos") {
    // A job may ask for any.
    for (const std::string& name :
         query.names.empty() ? Words{std::string(kDefaultQos)} : query.names)
      entries.push_back({.name = name});
    return entries;
  }
  for (const std::string& user : query.users.empty() ? Words{user_name()} : query.users) {
    std::set<std::string> accounts(query.accounts.begin(), query.accounts.end());
    if (accounts.empty())
      accounts = entity == "users" && !query.with_associations ? std::set{user} : accounts_of(user);
    for (const std::string& account : accounts)
      entries.push_back({user, account, entity == "users" ? user : account});
  }
  return entries;
}

int sacctmgr(Arguments& arguments) {
  Query query = read_query(arguments);
  if (query.fields.empty()) {
    for (const std::string_view field : split(query.entity.usual_fields, ','))
      query.fields.emplace_back(field);
    if (query.with_associations && query.entity.name == "users")
      query.fields.emplace_back(
          "Cluster Account Partition Share Priority MaxJobs MaxNodes MaxCPUs MaxSubmit MaxWall QOS "
          "DefaultQOS");
  }
  Table<Association> table(accounting_columns(query.fields), kAssociationFields, arguments);
  table.use_accounting_style(arguments);
  flush_warnings(arguments);
  if (!arguments.has("--noheader")) print(table.headings());
  for (const Association& entry : answer(query)) print(table.line(entry));
  return 0;
}

}  // namespace

Command sacctmgr_command() {
  return {"sacctmgr",
          "[OPTIONS] show ENTITY [KEY=VALUE]... [format=FIELDS]\n"
          "List accounts, associations, clusters, qos or users. Nothing can be changed.",
          {{"-s --associations", "", "A line for each of a user's accounts"},
           {"-n --noheader", "", "No headings"},
           {"-P --parsable2", "", "Put | between the fields"},
           {"-p --parsable", "", "Put | after each field"},
           {"-i -r -Q -v --immediate --readonly --quiet --verbose", "", "nothing is ever changed",
            Option::needless}},
          sacctmgr};
}

}  // namespace psched::slurm_commands
