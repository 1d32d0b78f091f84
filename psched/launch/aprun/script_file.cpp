#include "psched/launch/aprun/script_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "config/error.h"
#include "config/text.h"
#include "psched/launch/aprun/planning.h"
#include "psched/protocol/job_spec.h"

namespace psched::launch {
namespace {

std::vector<std::string> interpreter_of(std::string_view script) {
  if (!script.starts_with("#!")) return {"/bin/sh"};
  const std::string_view line = trim(script.substr(2, script.find('\n') - 2));
  const std::size_t blank = line.find_first_of(" \t");
  if (blank == std::string_view::npos) return {std::string(line)};
  return {std::string(line.substr(0, blank)), std::string(trim(line.substr(blank)))};
}

bool is_login_shell(const std::vector<std::string>& words) {
  if (words.size() != 2 || !words[0].ends_with("sh") || words[0].ends_with("csh")) return false;
  const std::string& option = words[1];
  return option == "--login" ||
         (option.find_first_not_of('-') == 1 && option.find('l') != std::string::npos);
}

// A login sets PATH anew. Slurm's srun would still be in it, so ours has to be put back.
std::vector<std::string> command_for(std::string_view script) {
  std::vector<std::string> words = interpreter_of(script);
  if (is_login_shell(words))
    words.insert(words.end(),
                 {"-c", R"(PATH=${PSCHED_SLURM_BIN:+$PSCHED_SLURM_BIN:}$PATH; . "$0")"});
  return words;
}

}  // namespace

ScriptFile::ScriptFile(const std::string& script)
    : folder_(unforeseeable(protocol::kScriptFolders)),
      janitor_("apjanitor", 0, {}, [this](int socket) { remove_when_done(socket, folder_); }),
      command_(command_for(script)) {
  const std::string& path =
      command_.emplace_back(fmt::format("{}/{}", folder_, protocol::kScriptName));
  if (mkdir(folder_.c_str(), 0700) != 0 ||
      !kernel::write_all(kernel::Descriptor::open(path, O_WRONLY | O_CREAT, 0700).get(), script)) {
    throw_errno("cannot write the job's script to {}", path);
  }
  file_ = kernel::Descriptor::open(path, O_RDONLY);
}

}  // namespace psched::launch
