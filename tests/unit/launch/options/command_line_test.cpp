#include "psched/launch/options/command_line.h"

#include <gmock/gmock.h>

#include <map>

#include "config/error.h"
#include "config/text.h"
#include "error_of.h"
#include "psched/launch/aprun/detach.h"
#include "psched/launch/options/cpu_list.h"
#include "psched/launch/options/node_list.h"
#include "psched/launch/options/option_table.h"

namespace psched::launch {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Variables = std::map<std::string, std::string>;

CommandLine parse(std::string_view text, const Variables& variables = {}) {
  return parse_command_line(split_words(text), [&](const char* name) {
    const auto found = variables.find(name);
    return found == variables.end() ? nullptr : found->second.c_str();
  });
}

Segment segment(const std::string& options, const Variables& variables = {}) {
  return parse(options + " ./app", variables).segments.at(0);
}

std::string complaint(std::string_view text, const Variables& variables = {}) {
  try {
    parse(text, variables);
  } catch (const UsageError& error) {
    return error.what();
  }
  return "accepted";
}

TEST(CommandLine, EverySpellingOfAnOptionMeansTheSame) {
  for (const char* text : {"-n 4 -d 2", "-n4 -d2", "--pes=4 --cpus-per-pe 2", "-bn4 --depth=2 --",
                           "-n 4 --pes 4 -qd 2"}) {
    EXPECT_EQ(segment(text).part, (gang::Part{.pes = 4, .depth = 2})) << text;
  }
  for (const char* text : {"-cc none", "--cc none", "--cc=none", "-ccnone", "--cpu-bind NONE"}) {
    EXPECT_EQ(segment(text).binding, Binding::none) << text;
  }
}

TEST(CommandLine, TwoLetterOptionsAreToldFromGluedValues) {
  const CommandLine line = parse("-ss -sn2 -sl 0,2 -slow -ccore=1k -cp map ./app");
  EXPECT_TRUE(line.request.strict_memory);
  EXPECT_EQ(line.core_size, kKiB);
  EXPECT_EQ(line.segments[0].cpu_file, "map");
  EXPECT_EQ(line.segments[0].part,
            (gang::Part{.numa_per_node = 2, .numa = NumaSet{0, 2}, .soft_labels = {"low"}}));
}

TEST(CommandLine, OptionsEndAtTheProgram) {
  const CommandLine line = parse("-n 2 ./app -n 3 --help -- a:b");
  EXPECT_THAT(line.segments.at(0).argv, ElementsAre("./app", "-n", "3", "--help", "--", "a:b"));
  EXPECT_FALSE(line.help);
}

TEST(CommandLine, OneProgramMakesAColonAnArgument) {
  EXPECT_THAT(parse("--one-program a : b :").segments.at(0).argv, ElementsAre("a", ":", "b", ":"));
  EXPECT_THAT(complaint("a : --one-program b"), HasSubstr("before the first program"));
  EXPECT_THAT(complaint("cut -d : -f 1"), HasSubstr("give --one-program"));
}

TEST(CommandLine, AComplaintQuotesLessThanALine) {
  const std::string junk(5000, '!');
  for (const char* start : {"--", "-", "-cc ", "-cc 0,,", "-cc 0::", "-L ", "-L nid[", "-F ", "-e ",
                            "-c ", "--adapt ", "-n ", "-m ", "-p 1 -p "}) {
    const std::string text = complaint(start + junk + " a");
    EXPECT_NE(text, "accepted") << start;
    EXPECT_LT(text.size(), 200) << start;
  }
}

TEST(CommandLine, LaterProgramsInheritDepthButNotWidth) {
  const CommandLine line = parse("-n 8 -d 2 -N 4 -S 2 -m 5 a : b x : -n 3 -d 1 c");
  ASSERT_EQ(line.segments.size(), 3);
  EXPECT_EQ(line.segments[1].part,
            (gang::Part{.depth = 2, .pes_per_node = 4, .memory_per_pe = 5 * kMiB}));
  EXPECT_EQ(line.segments[2].part.depth, 1);
  EXPECT_EQ(line.segments[2].part.pes, 3);
}

TEST(CommandLine, MemoryIsInMegabytesWithAWishForHugePages) {
  EXPECT_EQ(segment("-m 500").part.memory_per_pe, 500 * kMiB);
  EXPECT_EQ(segment("-m6Gh").part.memory_per_pe, 6 * kGiB);
  EXPECT_EQ(segment("-m6Gh").huge_pages, HugePages::preferred);
  EXPECT_EQ(segment("-m 8hs").huge_pages, HugePages::required);
  EXPECT_EQ(segment("-m unl", {{"APRUN_DEFAULT_MEMORY", "7"}}).part.memory_per_pe, 0);
  const CommandLine x1 = parse("-m exclusive -m 10 ./app");
  EXPECT_TRUE(x1.request.exclusive);
  EXPECT_EQ(x1.segments[0].part.memory_per_pe, 10 * kMiB);
}

TEST(CommandLine, ARangeOfPesIsMalleable) {
  const CommandLine line = parse("-n 2-8 --adapt spawn ./app");
  EXPECT_EQ(line.request.least_pes, 2);
  EXPECT_EQ(line.segments[0].part.pes, 8);
  EXPECT_TRUE(line.spawn);
}

TEST(CommandLine, VariablesYieldToFlags) {
  const Variables defaults{
      {"APRUN_DEFAULT_MEMORY", "1g"}, {"APRUN_WDIR", "/a"}, {"APRUN_SYNC_TTY", "1"}};
  const CommandLine plain = parse("a : b", defaults);
  EXPECT_TRUE(plain.whole_lines);
  EXPECT_EQ(plain.segments[1].directory, "/a");
  EXPECT_EQ(plain.segments[1].part.memory_per_pe, kGiB);
  EXPECT_EQ(segment("--wdir /b", defaults).directory, "/b");
  EXPECT_EQ(segment("-m 2", defaults).part.memory_per_pe, 2 * kMiB);
  EXPECT_FALSE(parse("a", {{"APRUN_SYNC_TTY", "0"}}).whole_lines);
  EXPECT_THAT(complaint("a", {{"APRUN_RESOURCES", "off"}}), HasSubstr("stdout, stderr or none"));
  EXPECT_THAT(complaint("a", {{"APRUN_DEFAULT_MEMORY", "lots"}}), HasSubstr("APRUN_DEFAULT_MEM"));
}

TEST(CommandLine, RepeatsMustAgree) {
  EXPECT_EQ(complaint("-m 1g -m 1024 -e A=1 -e A=2 -L 1 -L 2 -F e -m exclusive a"), "accepted");
  for (const char* text : {"-n 2 --pes=3 a", "-cc none -cc cpu a", "-F share -m exclusive a",
                           "-t 1 a : -t 2 b", "-p x -p y a", "-E 1 -E 2 a", "-n 1-2 -n 2 a"}) {
    EXPECT_THAT(complaint(text), HasSubstr("given twice")) << text;
  }
}

TEST(CommandLine, GangOverridesTheMeasurement) {
  EXPECT_EQ(parse("./app").coupling, gang::Coupling::measured);
  EXPECT_EQ(parse("--gang YES ./app").coupling, gang::Coupling::coupled);
  EXPECT_EQ(parse("--gang=no ./app").coupling, gang::Coupling::independent);
  EXPECT_THAT(complaint("--gang ./app"), HasSubstr("give yes, no or auto"));
}

TEST(CommandLine, MistakesAreNamed) {
  const Variables wanted{{"", "no program"},
                         {"a :", "after ':'"},
                         {"-n", "-n needs a value"},
                         {"-h", "-h LABELS"},
                         {"-n 0 a", "-n: "},
                         {"-n -3 a", "-n: "},
                         {"-n 99999999999999999999 a", "-n: "},
                         {"-n 4-2 a", "fewest to the most"},
                         {"-np 2 a", "did you mean -n"},
                         {"-y a", "unknown option '-y'"},
                         {"--dryrun a", "did you mean --dry-run"},
                         {"--node a", "spell it out"},
                         {"--quiet=1 a", "takes no value"},
                         {"-cc socket a", "'socket' is not"},
                         {"-cc 0::1 a", "without a CPU"},
                         {"-L 8-6 a", "-L: "},
                         {"-m 0 a", "unlimited"},
                         {"-e A a", "NAME=value"},
                         {"-c stack=1 a", "core=SIZE"},
                         {"-B -n 2 a", "-B and -n"},
                         {"-L 1 -l f a", "-L and -l"},
                         {"-n 1-2 a : b", "single program"},
                         {"--json a", "--dry-run"}};
  for (const auto& [text, part] : wanted) EXPECT_THAT(complaint(text), HasSubstr(part)) << text;
}

TEST(CommandLine, HelpFitsATerminalAndNamesEveryOption) {
  const std::string help = help_text();
  for (const Option& option : options()) EXPECT_THAT(help, HasSubstr(std::string(option.name())));
  for (const std::string_view line : split(help, '\n')) EXPECT_LE(line.size(), 80) << line;
}

TEST(CommandLine, ALongOptionMayBeCutToABeginningThatNoOtherHas) {
  EXPECT_TRUE(parse("--on app").one_program);
  EXPECT_EQ(segment("--arc XT").part.architecture, "XT");
  EXPECT_THAT([] { parse("--ar XT app"); },
              testing::ThrowsMessage<UsageError>(HasSubstr("--architecture or --array")));
  EXPECT_EQ(parse("--det --arr 1-3 app").job.array, "1-3");
}

TEST(Detach, OptionsBecomeAJob) {
  const WallTime now(std::chrono::hours(1000));
  const JobWords words = parse(
                             "--detach --name fit --array 1-9%2 --after 7,8_[1,5] --after 9_3 "
                             "--after-any 4 --after-failure 5 --begin 90m --retries 2 --hold app")
                             .job;
  const protocol::JobOptions job = job_options(words, now);
  EXPECT_EQ(std::tie(job.name, job.array, job.retries, job.held),
            std::tuple("fit", "1-9%2", 2U, true));
  EXPECT_EQ(job.begin, now + std::chrono::minutes(90));
  std::string waits;
  for (const auto& [after, of] : job.dependencies) {
    waits += fmt::format("{}:{}:{} ", name_of(after), of.job, of.indices);
  }
  EXPECT_EQ(waits, "success:7: success:8:1,5 success:9:3 end:4: failure:5: ");
  EXPECT_EQ(job_spec(words, {}).output, "psched-%j_%a.out");
  EXPECT_EQ(job_spec({}, {}).output, "psched-%j.out");
  EXPECT_EQ(complaint("--detach --begin 1999-01-01 app"), "accepted");
}

TEST(Detach, MistakesAreNamed) {
  EXPECT_EQ(complaint("--hold app"), "--hold needs --detach");
  EXPECT_THAT(complaint("--detach -B app"), HasSubstr("cannot go together"));
  EXPECT_THAT(complaint("--detach --retries 1001 app"), HasSubstr("--retries: "));
  EXPECT_THAT(error_of([] { job_options({.array = "9-1"}, {}); }), HasSubstr("--array: '9-1'"));
  EXPECT_THAT(error_of([] { job_options({.begin = "soon"}, {}); }), HasSubstr("--begin: 'soon'"));
  EXPECT_THAT(error_of([] { job_options({.after_end = {"7,"}}, {}); }), HasSubstr("--after-any: "));
  EXPECT_THAT(error_of([] { job_spec({.error = "%q"}, {}); }), HasSubstr("--error: '%q'"));
}

TEST(NodeList, TakesNumbersInThreeBasesAndNames) {
  const NodeList list = parse_node_list("1,010-0x9,nid00012,nid000[19-20,30],Big.example,2nd");
  EXPECT_EQ(list.nids, (NodeSet{1, 8, 9, 12, 19, 20, 30}));
  EXPECT_THAT(list.names, ElementsAre("big.example", "2nd"));
}

TEST(NodeList, AFileMayComeFromWindows) {
  EXPECT_EQ(parse_node_file("\xEF\xBB\xBF# mine\r\n1, 2\r\n\r\nNID00004\t6\r\n", "f").nids,
            (NodeSet{1, 2, 4, 6}));
  EXPECT_THAT([] { parse_node_file("1\n9-2\n", "f"); },
              testing::ThrowsMessage<Error>(HasSubstr("f:2")));
}

TEST(CpuList, ColonsSeparatePesAndCommasAreDealtOut) {
  EXPECT_THAT(parse_cpu_list("0-1:4,x,6", 2, 1), ElementsAre(CpuSet{0, 1}, CpuSet{4, 6}));
  EXPECT_THAT(parse_cpu_list("3,1", 4, 1), ElementsAre(CpuSet{3}, CpuSet{1}));
  EXPECT_THAT(parse_cpu_list("0-3", 2, 2), ElementsAre(CpuSet{0, 1}, CpuSet{2, 3}));
  EXPECT_THAT(parse_cpu_list("0-3", 1, 1), ElementsAre(CpuSet{0}));
  EXPECT_THAT(parse_cpu_file("0, 1\r\n2:3\n", "f"),
              ElementsAre(CpuSet{0, 1}, CpuSet{2}, CpuSet{3}));
}

}  // namespace
}  // namespace psched::launch
