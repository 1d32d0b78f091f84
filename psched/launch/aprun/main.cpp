// aprun: launches an application under psched.
#include <cstdlib>

#include "config/error.h"
#include "config/version.h"
#include "psched/launch/aprun/detach.h"
#include "psched/launch/aprun/dry_run.h"
#include "psched/launch/aprun/launcher.h"
#include "psched/launch/aprun/runner.h"
#include "psched/launch/common/warn.h"
#include "psched/launch/options/option_table.h"
#include "psched/protocol/runner.h"

namespace psched::launch {
namespace {

int print_and_succeed(const std::string& text) {
  if (!kernel::write_all(STDOUT_FILENO, text)) throw_errno("cannot write to standard output");
  return 0;
}

int aprun(const std::vector<std::string>& words) {
  CommandLine line = parse_command_line(words, [](const char* name) { return std::getenv(name); });
  if (line.help) return print_and_succeed(help_text());
  if (line.version) return print_and_succeed(fmt::format("aprun {}\n", version()));
  if (line.job.detach && !line.dry_run) {
    return print_and_succeed(fmt::format("{}\n", detach(line, words)));
  }
  if (!line.job.each.empty() && !line.dry_run) {
    run_each(line, words);
    return 0;
  }
  return line.dry_run ? dry_run(std::move(line)) : launch(std::move(line));
}

}  // namespace
}  // namespace psched::launch

int main(int argc, char** argv) {
  try {
    if (argc > 0 && std::string_view(argv[0]) == psched::protocol::kRunnerName)
      return psched::launch::run_task();
    return psched::launch::aprun({argv + std::min(argc, 1), argv + argc});
  } catch (const psched::UsageError& error) {
    psched::launch::warn(std::string(error.what()) + "; see 'aprun --help'");
  } catch (const std::exception& error) {
    psched::launch::warn(error.what());
  }
  return 1;
}
