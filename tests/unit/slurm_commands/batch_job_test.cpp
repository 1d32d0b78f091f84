#include "psched/slurm_commands/batch_job.h"

#include <gmock/gmock.h>

#include "config/text.h"
#include "error_of.h"
#include "psched/slurm_commands/environment.h"

namespace psched::slurm_commands {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

HostPartition partition(const char* name, unsigned cpus) {
  return {.name = name, .cpus = cpus, .cores = cpus / 2, .memory = 16 * kGiB};
}

struct Submission {
  explicit Submission(std::string_view line, const std::string& script = "#!/bin/sh\n",
                      const Environment& environment = {})
      : arguments(parse_arguments(split_words(line), sbatch_options(), Operands::end_options)) {
    const protocol::JobSpec here{
        .environment = environment, .directory = "/home", .script = script};
    add_script_defaults(arguments, here);
    job =
        make_batch_job(arguments, here, {"box", {partition("psched", 8), partition("big", 6)}}, {});
  }

  Arguments arguments;
  BatchJob job;
};

TEST(BatchJobs, TheScriptIsOnePeWithEverything) {
  EXPECT_THAT(
      Submission("-n 2 -c 3 --mem-per-cpu 1G -t 90 -p no,big --nice job.sh a : -n").job.spec.words,
      ElementsAre("-q", "-n", "1", "-d", "6", "-m", "6144", "--time", "1h30m", "--partition", "big",
                  "--priority", "-100", "--one-program", "--slurm-script", protocol::kJobScript,
                  "a", ":", "-n"));
}

TEST(BatchJobs, TheCommandLineBeatsVariablesWhichBeatTheScript) {
  const std::string script =
      "#!/bin/sh\n\n# note\n#SBATCH -J 'a b' --mem=1 # why\n##SBATCH -H\ntrue\n#SBATCH -H\n";
  EXPECT_EQ(Submission("", script).job.options.name, "a b");
  EXPECT_EQ(Submission("--job-name= bin/job.sh").job.options.name, "job.sh");
  EXPECT_FALSE(Submission("", script).job.options.held);
  EXPECT_EQ(Submission("", script, {"SBATCH_JOB_NAME=b"}).job.options.name, "b");
  EXPECT_EQ(Submission("--job c", script, {"SBATCH_JOB_NAME=b"}).job.options.name, "c");
  EXPECT_THAT(Submission("--mem-per-cpu 5", script).job.spec.environment,
              Contains("SLURM_MEM_PER_CPU=5"));
}

TEST(BatchJobs, PatternsBecomePscheds) {
  EXPECT_EQ(Submission("").job.spec.output, "slurm-%I.out");
  EXPECT_EQ(Submission("-a 1-3").job.spec.output, "slurm-%A_%a.out");
  EXPECT_EQ(Submission("-o %4j-%x-%t-%s-%r-%%-%").job.spec.output, "%4I-%x-0-batch-%%r-%%-%%");
}

TEST(BatchJobs, CpusAreCountedAsInSlurm) {
  for (const auto& [line, cpus, tasks] : {std::tuple{"--exclusive", 8, 8},
                                          {"--exclusive -c 2 -p big", 6, 3},
                                          {"--exclusive -n 2 --hint=nomultithread", 4, 2},
                                          {"--exclusive=user -c 2", 2, 1},
                                          {"-n 20 -c 2 --overcommit", 2, 20},
                                          {"--mincpus 3", 3, 3},
                                          {"--gres=tmp:5,gpu:a100:2 --cpus-per-gpu=3 -n 1", 6, 1},
                                          {"--gpus=2 --ntasks-per-gpu=2", 4, 4}}) {
    EXPECT_THAT(Submission(line).job.spec.environment,
                testing::IsSupersetOf({fmt::format("SLURM_CPUS_ON_NODE={}", cpus),
                                       fmt::format("SLURM_TASKS_PER_NODE={}", tasks)}))
        << line;
  }
}

TEST(BatchJobs, Dependencies) {
  using enum protocol::After;
  const BatchJob job = Submission("-d afterok:1:2_3,4,singleton,afternotok:5").job;
  std::vector<std::pair<protocol::After, std::uint64_t>> found;
  for (const auto& [after, of] : job.options.dependencies)
    found.emplace_back(after, number(of.job));
  EXPECT_EQ(found, (decltype(found){{success, 1}, {success, 2}, {success, 4}, {failure, 5}}));
  EXPECT_TRUE(job.is_singleton);
}

TEST(BatchJobs, AJobDoesNotInheritItsSubmittersJob) {
  const Environment outer{"SLURM_JOB_ID=4", "SLURM_ARRAY_TASK_ID=3", "A=1", "B=2", "PATH=/bin"};
  EXPECT_THAT(outside_job(outer), ElementsAre("A=1", "B=2", "PATH=/bin"));
  EXPECT_THAT(exported(outside_job(outer), "A,C='x,y'"), ElementsAre("A=1", "C=x,y"));
  EXPECT_THAT(exported(outside_job(outer), "NIL"), ElementsAre());
}

TEST(BatchJobs, WhatCannotBeHonouredIsNamed) {
  EXPECT_THAT(Submission("-p gpu -A a -C b -L c --tmp 1G -G 0 --gres=fpga:1", "#!/bin/sh\n",
                         {"SBATCH_QOS=a"})
                  .arguments.warnings,
              ElementsAre(HasSubstr("--gres=fpga:1")));
  EXPECT_THAT(error_of([] { Submission("", "#!/bin/sh\n#PBS -l x\n"); }),
              HasSubstr("--ignore-pbs"));
  for (const char* line :
       {"--nodes=2", "--nodelist=other", "--exclude=box", "--dependency=after:1+5", "--array=3-1",
        "--open-mode=x", "--signal=NOPE", "--ntasks=0", "--ntasks=9", "--cpus-per-task=9",
        "--mem=17G", "--mem-per-cpu=17G", "--deadline=now"}) {
    EXPECT_THAT(error_of([line] { Submission{line}; }),
                HasSubstr(std::string(split(line, '=')[0])));
  }
}

}  // namespace
}  // namespace psched::slurm_commands
