#include "psched/launch/aprun/task_setup.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "config/error.h"
#include "kernel_iface/descriptor.h"
#include "kernel_iface/kernel_text.h"

namespace psched::launch {
namespace {

// In memory, so that no other user can read it and nothing is left to remove.
void provide_script(const std::string& script) {
  const std::string_view path = protocol::kJobScript;
  const kernel::Descriptor file(memfd_create("script", MFD_CLOEXEC));
  if (!file || !kernel::write_all(file.get(), script) ||
      dup2(file.get(), kernel::leading_number<int>(path.substr(path.rfind('/') + 1))) < 0) {
    throw_errno("cannot keep the job's script");
  }
}

}  // namespace

bool has_pattern_in_folder(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return slash != std::string_view::npos && path.find('%') < slash;
}

CommandLine enter_job(const protocol::JobSpec& spec) {
  if (chdir(spec.directory.c_str()) != 0) throw_errno("cannot work in {}", spec.directory);
  if (!spec.script.empty()) provide_script(spec.script);
  return parse_command_line(spec.words, [&spec](const char* name) -> const char* {
    const std::string start = std::string(name) + '=';
    const auto found = std::ranges::find_if(
        spec.environment, [&](const std::string& entry) { return entry.starts_with(start); });
    return found == spec.environment.end() ? nullptr : found->c_str() + start.size();
  });
}

}  // namespace psched::launch
