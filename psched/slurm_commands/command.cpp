#include "psched/slurm_commands/command.h"

#include <unistd.h>

#include <algorithm>

#include "config/text.h"
#include "kernel_iface/descriptor.h"
#include "psched/launch/common/warn.h"

namespace psched::slurm_commands {
namespace {

std::string_view speaker = "psched_slurm";

}  // namespace

void speak_as(std::string_view name) { launch::slurm_speaker = speaker = name; }

void print(std::string_view text) {
  if (!kernel::write_all(STDOUT_FILENO, text)) throw_errno("cannot write to standard output");
}

void inform(std::string_view sentence) {
  kernel::write_all(STDERR_FILENO, fmt::format("{}: {}\n", speaker, printable(sentence)));
}

void complain(std::string_view sentence) { inform(fmt::format("error: {}", sentence)); }

void flush_warnings(Arguments& arguments) {
  const Words warnings = std::exchange(arguments.warnings, {});
  for (auto each = warnings.begin(); each != warnings.end(); ++each) {
    if (std::find(warnings.begin(), each, *each) == each) inform("warning: " + *each);
  }
}

}  // namespace psched::slurm_commands
