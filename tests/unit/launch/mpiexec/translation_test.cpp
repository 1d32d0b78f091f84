#include "psched/launch/mpiexec/translation.h"

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <map>
#include <set>

#include "config/error.h"
#include "config/text.h"
#include "psched/launch/mpiexec/option_table.h"
#include "psched/launch/options/command_line.h"

namespace psched::mpiexec {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;
using Texts = std::map<std::string, std::string>;

Translation translated(const std::string& line, const Texts& variables = {}) {
  const Texts files{{"here", "# Ours.\nash slots=3\nlocalhost:2\n"}, {"away", "ash\nelm\n"}};
  const auto getenv = [&](const char* name) {
    return variables.contains(name) ? variables.at(name).c_str() : nullptr;
  };
  const auto read_file = [&](const std::string& path) {
    if (!files.contains(path)) throw std::system_error(ENOENT, std::generic_category(), path);
    return files.at(path);
  };
  return translate(split_words(line), {getenv, read_file, "ash.example.org"});
}

// aprun's own parser has to accept whatever is made for it.
std::string aprun_line(const Translation& translation) {
  EXPECT_NO_THROW(
      launch::parse_command_line(translation.words, [](const char*) { return nullptr; }));
  return fmt::to_string(fmt::join(translation.words, " "));
}

TEST(Mpiexec, HonoursTheseWithoutAWord) {
  // clang-format off
  for (const auto& [line, wanted] : Texts{
    {"a", "-n 1 -- a"},
    {"-np 4 a -n 2 --help ''", "-n 4 -- a -n 2 --help "},
    {"--np=4 -- -a", "-n 4 -- -a"},
    {"-c 2 a : --n 3 b : c", "-n 2 -- a : -n 3 -- b : -n 1 -- c"},
    {"-wd /x a : b : -wdir /y c", "-n 1 --wdir /x -- a : -n 1 --wdir . -- b : -n 1 --wdir /y -- c"},
    {"-env A 1 -genv A 2 -genv B=x=y -x C= a", "-e A=2 -e B=x=y -n 1 -e A=1 -e C= -- a"},
    {"-genv A '' -genv B : -genv C -1 a", "-e A= -e B=: -e C=-1 -n 1 -- a"},
    {"-x A=1 a : b", "-n 1 -- /usr/bin/env -- A=1 a : -n 1 -- b"},
    {"--mca btl ^tcp --pmixmca gds hash a", "-e OMPI_MCA_btl=^tcp -e PMIX_MCA_gds=hash -n 1 -- a"},
    {"-ppn 4 a", "-n 4 -- a"},
    {"-N 4 -n 2 a", "-n 2 -- a"},
    {"--map-by ppr:3:node:PE=2 a", "-n 3 -d 2 -- a"},
    {"-n 4 --map-by ppr:2:numa a", "-n 4 -S 2 -- a"},
    {"--map-by slot:PE=4 --bind-to numa a : b",
     "-n 1 -d 4 -cc numa_node -- a : -n 1 -d 4 -cc numa_node -- b"},
    {"--cpus-per-proc 2 --bind-to none a", "-n 1 -d 2 -cc none -- a"},
    {"-bind-to core:2 a", "-n 1 -d 2 -j 1 -cc cpu -- a"},
    {"--use-hwthread-cpus --bind-to core a", "-n 1 -j 0 -cc cpu -- a"},
    {"-bind-to user:0+2,1+3 a", "-n 1 -cc 0,2:1,3 -- a"},
    {"--cpu-set 4-6 -n 2 a : b", "-n 2 -cc 4,5,6 -- a : -n 1 -cc 6,4,5 -- b"},
    {"--cpu-set 0,1 --bind-to none a", "-n 1 -cc 0,1:0,1 -- a"},
    {"-H ASH:2,localhost,127.0.0.1 -f here -n 2 a", "-n 2 -- a"},
    {"--timeout 60 -q -q --report-bindings a", "-q -q --debug=1 --time=60 -n 1 -- a"},
    {"--allow-run-as-root -genvall -launcher-exec ssh a", "-n 1 -- a"},
  }) {
    // clang-format on
    const Translation translation = translated(line);
    EXPECT_EQ(aprun_line(translation), wanted) << line;
    EXPECT_THAT(translation.warnings, IsEmpty()) << line;
  }
}

TEST(Mpiexec, NamesWhatItCannotHonourAndGoesOn) {
  // clang-format off
  for (const auto& [line, wanted, warning] : std::vector<std::array<std::string, 3>>{
    {"-genvnone -genvnone a", "-n 1 -- a", "-genvnone is ignored"},
    {"-genvlist A,B a", "-n 1 -- a", "-genvlist is ignored"},
    {"--prtemca plm ssh a", "-n 1 -- a", "--prtemca is ignored"},
    {"--mca rmaps_base_mapping_policy core a", "-n 1 -- a", "rmaps_base_mapping_policy is ignored"},
    {"-x UNSET a", "-n 1 -- a", "-x UNSET is ignored"},
    {"-l a", "-T -n 1 -- a", "-l adds no labels"},
    {"--bind-to socket a", "-n 1 -cc numa_node -- a", "--bind-to goes by NUMA nodes"},
    {"--bind-to l3cache a", "-n 1 -- a", "--bind-to l3cache is ignored"},
    {"--map-by socket:PE=2 a", "-n 1 -d 2 -- a", "--map-by socket does not spread"},
    {"--map-by :OVERSUBSCRIBE:INHERIT a", "--oversubscribe -n 1 -- a", "without 'inherit'"},
    {"-n 4 -ppn 2 a", "-n 4 -- a", "all 4 processes run on this one"},
    {"-hostfile here a", "-n 1 -- a", "has 5 slots"},
  }) {
    // clang-format on
    const Translation translation = translated(line);
    EXPECT_EQ(aprun_line(translation), wanted) << line;
    EXPECT_THAT(translation.warnings, ElementsAre(HasSubstr(warning))) << line;
  }
}

TEST(Mpiexec, RefusesWhatWouldGiveAWrongRun) {
  for (const auto& refusal : Texts{
           {"", "no program to launch"},
           {"a :", "no program to launch after ':'"},
           {"--bindto core a", "unknown option '--bindto' (did you mean --bind-to?)"},
           {"-n", "-n needs a value"},
           {"--map-by= a", "--map-by needs a value"},
           {"-genv A", "-genv needs a value"},
           {"-n 2-4 a", "-n: "},
           {"-q=1 a", "-q takes no value"},
           {"-x =1 a", "not the name of a variable"},
           {"-x A=1 ./a=b : c", "use -genv"},
           {"-H ash,elm a", "-H: 'elm' is not this host"},
           {"-f away a", "-f: away:2: 'elm' is not this host"},
           {"-f missing a", "-f: missing: No such file"},
           {"--map-by ppr:2:numa a", "add -n"},
           {"--map-by ppr:2 a", "give ppr:COUNT:UNIT"},
           {"--map-by seq a", "--map-by: 'seq' is not"},
           {"--bind-to gpu a", "--bind-to: 'gpu' is not"},
           {"--cpu-set 0 --bind-to numa a", "--cpu-set goes only with"},
           {"-bind-to user:0,1 a : b", "is for a single program"},
           {"--stdin all a", "only rank 0"},
           {"--app file", "--app cannot be honoured"},
       }) {
    EXPECT_THAT([&] { translated(refusal.first); },
                ThrowsMessage<UsageError>(HasSubstr(refusal.second)));
  }
}

TEST(Mpiexec, ReadsTheEnvironment) {
  const Texts variables{{"MPIEXEC_TIMEOUT", "9"}, {"TOKEN", "x"}, {"OMP_NUM_THREADS", "2"}};
  const Texts job{
      {"SLURM_JOB_NUM_NODES", "1"}, {"SLURM_TASKS_PER_NODE", "2"}, {"SLURM_CPUS_ON_NODE", "8"}};
  EXPECT_EQ(aprun_line(translated("a", job)), "--oversubscribe -n 2 -d 4 -- a");
  EXPECT_EQ(aprun_line(translated("-n 9 a", job)), "--oversubscribe -n 9 -- a");
  EXPECT_EQ(aprun_line(translated("--map-by slot:PE=2 a", job)), "--oversubscribe -n 2 -d 2 -- a");
  EXPECT_EQ(aprun_line(translated("-x TOKEN -x OMP_NUM_THREADS a", variables)),
            "--time=9 -n 1 -e OMP_NUM_THREADS=2 -- a");
  EXPECT_EQ(aprun_line(translated("--timeout 0 a", variables)), "-n 1 -- a");
}

TEST(Mpiexec, LeavesHelpVersionAndInputToItsCaller) {
  EXPECT_TRUE(translated("-help --nonsense").help);
  EXPECT_TRUE(translated("--oversubscribe --version").version);
  EXPECT_TRUE(translated("--stdin none a").no_input);
}

TEST(Mpiexec, HasEachNameOnce) {
  std::set<std::string_view> seen;
  for (const Option& option : options()) {
    EXPECT_EQ(option.apply != nullptr, option.fate == Option::honoured) << option.names;
    for (const std::string_view name : split_blanks(option.names)) {
      EXPECT_TRUE(seen.insert(name.substr(name.find_first_not_of('-'))).second) << name;
    }
  }
}

}  // namespace
}  // namespace psched::mpiexec
