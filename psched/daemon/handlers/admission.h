// Takes in new applications, and answers those who only ask what they would get.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "psched/daemon/apps/lifecycle.h"
#include "psched/daemon/handlers/applicants.h"
#include "psched/daemon/handlers/aprun_messages.h"
#include "psched/daemon/handlers/steps.h"

namespace psched::daemon {

class Admission {
 public:
  struct Dependencies {
    const Setup& setup;
    const Settings& settings;
    const Kernel& kernel;
    Storage& storage;
    Changes& changes;
    const gang::Scheduler& scheduler;
    const allocations::Allocations& allocations;
    SchedulerLink& link;
    AppTable& apps;
    const Applicants& applicants;
    Lifecycle& lifecycle;
    AprunMessages& aprun_messages;
    Steps& steps;
    const JobStore& job_store;
    TaskRuns& runs;
  };

  explicit Admission(Dependencies dependencies) : deps_(dependencies) {}

  void handle(const ClientPtr& client, const protocol::Post& post);
  void handle(const ClientPtr& client, const protocol::DryRun& request);
  void handle(const ClientPtr& client, const protocol::QueryJob& query);

  // After adoption. An aprun whose answer the last daemon never sent will post again.
  void expect_repeated_posts();

 private:
  // The tasks of a Slurm step that have come so far, by PE.
  using Tasks = std::map<unsigned, std::pair<ClientPtr, kernel::ProcessId>>;

  std::optional<Apid> posted_before(kernel::ProcessId aprun);
  void check_sender(const Client& client) const;
  void check_posted_list(const AppRecord& record) const;
  // Null unless the sender is inside an application.
  Application* outer_of(const Ancestry& ancestry);
  // None if it is to be an application of its own.
  bool takes_outer_gpus(Application& outer, const Ancestry& ancestry, const AppRecord& record,
                        const protocol::Post& post);
  std::optional<StepTable::Offer> offer_as_step(Application& outer, const Ancestry& ancestry,
                                                const AppRecord& record,
                                                const protocol::Post& post);
  void add_task(const ClientPtr& client, AppRecord record, const protocol::StepTask& task,
                kernel::ProcessId process);
  void post_for(const std::vector<ClientPtr>& clients, AppRecord record,
                const std::optional<protocol::Listing>& listing = std::nullopt);
  void answer_post(Apid apid, const std::vector<ClientPtr>& clients);

  Dependencies deps_;
  std::map<std::pair<UserId, std::string>, Tasks> steps_;
  std::map<pid_t, Apid> adopted_by_aprun_;
};

}  // namespace psched::daemon
