#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "error_of.h"
#include "kernel_iface/clock.h"
#include "machines.h"
#include "psched/commands/apstat/selection.h"
#include "psched/commands/apwait/job_output.h"
#include "psched/commands/common/job_tables.h"
#include "psched/commands/common/status_json.h"
#include "psched/commands/psview/metrics.h"
#include "psched/commands/psview/overview.h"
#include "psched/protocol/task_names.h"

namespace psched::commands {
namespace {

using protocol::TaskState;
using testing::HasSubstr;

protocol::JobStatus job_of(unsigned id, const char* name, TaskState state) {
  return {.id = Apid{id},
          .uid = geteuid(),
          .user = "ann",
          .options = {name},
          .state = state,
          .counts = {{state, 1}}};
}

// The tasks of 10 have the numbers 11 to 15.
Jobs some_jobs() {
  Jobs jobs{job_of(1, "old", TaskState::completed), job_of(2, "old", TaskState::failed),
            job_of(3, "fit", TaskState::completed), job_of(4, "fit", TaskState::waiting),
            job_of(5, "fit", TaskState::running),   job_of(10, "fit", TaskState::running)};
  jobs[1].status = 3;
  jobs[3].reason = "after job 10";
  jobs[4].uid += 1;
  jobs[4].user = "bob";
  jobs[5].options.array = "2-10:2";
  jobs[5].counts = {{TaskState::waiting, 1},
                    {TaskState::running, 1},
                    {TaskState::completed, 2},
                    {TaskState::failed, 1}};
  return jobs;
}

Jobs list_some(const protocol::JobFilter& filter) {
  Jobs jobs = some_jobs();
  if (filter.tasks == protocol::TaskDetail::all) {
    jobs[5].tasks = {{2, Apid{11}, TaskState::failed, 1, Apid{11}, {}, {}, 9}, {4, Apid{12}}};
    if (filter.named.at(0).indices == "2") jobs[5].tasks.pop_back();
  }
  std::erase_if(jobs, [&](const protocol::JobStatus& job) {
    return (!filter.ended && has_ended(job.state)) ||
           (!filter.name.empty() && filter.name != job.options.name) ||
           (!filter.ids.empty() && std::min(filter.ids[0], Apid{10}) != job.id);
  });
  return jobs;
}

gang::Snapshot machine_with_a_task() {
  gang::Snapshot snapshot = machine_of(1, 4);
  launch(snapshot, 14, 0, 0, 1).task = {Apid{10}, 8};
  snapshot.jobs = 3;
  return snapshot;
}

TEST(Jobs, AreFoundByIdTaskOrName) {
  const auto found = [](const char* text, const UserList& users = {}) {
    Lines refs;
    for (const FoundJob& each : find_jobs(parse_job_name(text), users, list_some)) {
      refs.push_back(protocol::format_task_ref(each.tasks));
    }
    return joined(refs, " ");
  };
  for (const auto& [text, wanted] : {std::pair{"fit", "4 10"},
                                     {"old", "2"},
                                     {"5", "5"},
                                     {"10_4", "10_4"},
                                     {"10_[2,4]", "10_[2,4]"},
                                     {"13", "10_6"},
                                     {"10_3", ""},
                                     {"16", ""},
                                     {"10_runs", ""}}) {
    EXPECT_EQ(found(text), wanted) << text;
  }
  EXPECT_EQ(found("fit", {{"bob"}}), "5");
  EXPECT_EQ(found("4", {{"bob"}}), "");
  EXPECT_EQ(
      error_of([] { find_or_refuse(parse_job_name("fat"), {}, list_some); }),
      "'fat' is not an apid, and no job of yours is named 'fat'; apstat --jobs lists the jobs");
}

TEST(Jobs, AreShownALineEach) {
  const gang::Snapshot snapshot = machine_with_a_task();
  const Selection chosen = select_named(
      snapshot,
      {parse_job_name("old"), parse_job_name("fit"), parse_job_name("10_2"), parse_job_name("99")},
      {}, false, list_some);
  EXPECT_THAT(chosen.apids, testing::ElementsAre(Apid{14}, Apid{99}));
  EXPECT_EQ(jobs_text(chosen.listing),
            "Detached jobs\n"
            "   Job Name User Tasks                         State\n"
            "     2 old  ann                                failed: exit status 3\n"
            "     4 fit  ann                                waiting: after job 10\n"
            "    10 fit  ann  3/5 done, 1 failed, 1 running running\n"
            "\n"
            "  Task Apid Runs Started Elapsed State\n"
            "  10_2   11    1 -             - failed: exit status 9\n");
  EXPECT_THAT(jobs_text({{job_of(1, "a\033b", TaskState::waiting)}}), HasSubstr("a\\x1bb"));
  const std::string json = status_json(snapshot, false, chosen.listing);
  EXPECT_THAT(json, HasSubstr(R"("task":{"job":10,"index":8})"));
  EXPECT_THAT(json,
              HasSubstr(R"("array":"2-10:2","counts":{"waiting":1,"running":1,"completed":2,)"));
  EXPECT_THAT(metrics_text(snapshot, list_some({})),
              HasSubstr("\npsched_user_tasks{user=\"ann\",state=\"waiting\"} 2\n"));
}

TEST(Jobs, AnArrayStandsForItsApplicationsOnlyIfItIsListed) {
  const gang::Snapshot snapshot = machine_with_a_task();
  const std::string listed = text_of(overview(snapshot, kNow, {}, {list_some({})}));
  EXPECT_THAT(listed, testing::ContainsRegex("\n[A-Za-z] +10 fit +ann +3/5 done"));
  EXPECT_THAT(listed, testing::Not(HasSubstr("ocean")));
  const JobListing none = current_jobs(snapshot, true);
  const std::string unlisted = text_of(overview(snapshot, kNow, {}, none));
  EXPECT_THAT(unlisted, HasSubstr("ocean"));
  EXPECT_THAT(unlisted, HasSubstr("Detached jobs\n  not listed: the daemon is down\n"));
  EXPECT_THAT(status_json(snapshot, true, none), HasSubstr(R"("jobs":null)"));
}

TEST(Jobs, OutputIsFollowedFromRunToRun) {
  std::string folder = testing::TempDir() + "follow.XXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  protocol::JobStatus job = some_jobs().back();
  EXPECT_THAT(error_of([&] { JobOutput({job, {}}, "output"); }), HasSubstr("only its owner"));
  job.details = {{"directory", folder}, {"output", "%J_%a.%r"}};
  EXPECT_THAT(error_of([&] { JobOutput({job, {}}, "output"); }), HasSubstr("as in 10_2"));
  JobOutput output({job, {job.id, "4"}}, "output");
  std::string copied;
  const auto take = [&](std::string_view text) { copied += text; };
  output.copy(take);
  for (const auto& [file, text] : {std::pair{"/12_4.0", "a"}, {"/12_4.0", "b"}, {"/12_4.1", "c"}}) {
    std::ofstream(folder + file, std::ios::app) << text;
    output.copy(take);
  }
  EXPECT_EQ(copied, "abc");
  // To a later job those files are left-overs.
  job.submitted = kernel::wall_now() + 1h;
  JobOutput({job, {job.id, "4"}}, "output").copy(take);
  EXPECT_EQ(copied, "abc");
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace psched::commands
