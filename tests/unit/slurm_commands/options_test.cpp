#include "psched/slurm_commands/options.h"

#include <gmock/gmock.h>

#include <set>

#include "config/text.h"
#include "error_of.h"
#include "psched/slurm_commands/command.h"

namespace psched::slurm_commands {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Arguments parsed(std::string_view line, Operands operands = Operands::anywhere) {
  return parse_arguments(split_words(line),
                         {{"-j --jobs", "IDS"},
                          {"-h --noheader", ""},
                          {"--nice", "[N]"},
                          {"--mem", "SIZE"},
                          {"--mem-per-cpu", "SIZE"},
                          {"--gres --gpus", "N", "no devices", Option::warned},
                          {"--uid", "ID", "not yours", Option::refused}},
                         operands);
}

TEST(SlurmOptions, FollowGetoptLong) {
  const Arguments found = parsed("7 -hj1,2 --job 3 --jobs=4 --nice 8 --mem 1 -- -j");
  EXPECT_THAT(found.list("--jobs"), ElementsAre("1", "2", "3", "4"));
  EXPECT_THAT(found.operands, ElementsAre("7", "8", "-j"));
  EXPECT_TRUE(found.has("--noheader"));
  EXPECT_EQ(found.text("--nice", "absent"), "");
  EXPECT_EQ(found.latest({"--mem", "--mem-per-cpu"}), "--mem");
  EXPECT_THAT(parsed("-h prog -j", Operands::end_options).operands, ElementsAre("prog", "-j"));
}

TEST(SlurmOptions, NameWhatTheyCannotHonour) {
  EXPECT_THAT(parsed("--gpu 1").warnings, ElementsAre("--gpus is ignored: no devices"));
  for (const auto& [line, text] : {std::pair{"--uid 1", "--uid cannot be honoured: not yours"},
                                   {"--me 1", "--me could be --mem or --mem-per-cpu"},
                                   {"-hz", "unknown option '-z'"},
                                   {"--noheader=1", "takes no value"},
                                   {"-j", "-j needs a value"}}) {
    EXPECT_THAT(error_of([typed = line] { parsed(typed); }), HasSubstr(text));
  }
}

TEST(SlurmOptions, HaveEachNameOnceInATable) {
  for (const auto make :
       {sacct_command, sacctmgr_command, salloc_command, sstat_command, sbatch_command,
        scancel_command, scontrol_command, sinfo_command, squeue_command, srun_command}) {
    std::set<std::string_view> names{"-V"};
    const Command command = make();
    for (const Option& option : command.options) {
      EXPECT_THAT(std::string(option.names), HasSubstr("--"));
      for (const std::string_view name : split_blanks(option.names))
        EXPECT_TRUE(names.insert(name).second) << command.name << ' ' << name;
    }
  }
}

}  // namespace
}  // namespace psched::slurm_commands
