#include "psched/launch/aprun/program_search.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "config/error.h"
#include "config/text.h"

namespace psched::launch {
namespace {

// Why the user cannot execute or enter a file of that type: an errno, or zero.
int access_error(const std::string& path, mode_t type) {
  struct stat file {};
  if (stat(path.c_str(), &file) != 0) return errno;
  if ((file.st_mode & S_IFMT) != type) {
    return type == S_IFDIR ? ENOTDIR : S_ISDIR(file.st_mode) ? EISDIR : EACCES;
  }
  return access(path.c_str(), X_OK) == 0 ? 0 : errno;
}

// As on a Cray, a bare name is also looked for in the working directory, though last.
std::vector<std::string> candidate_paths(const CommandLine& line, const Segment& segment) {
  const std::string& name = segment.argv.front();
  std::vector<std::string> paths;
  if (name.find('/') == std::string::npos) {
    const std::string search = user_variable(line, "PATH");
    for (const auto folder : split(search.empty() ? "/bin:/usr/bin" : search.c_str(), ':')) {
      paths.push_back(fmt::format("{}/{}", folder.empty() ? "." : folder, name));
    }
    paths.push_back("./" + name);
  } else {
    paths.push_back(name);
  }
  if (!segment.directory.empty() && name[0] != '/') paths.push_back(segment.directory + "/" + name);
  return paths;
}

}  // namespace

std::string find_program(const CommandLine& line, const Segment& segment) {
  const auto describe = [](int cause) { return std::generic_category().message(cause); };
  const bool moves = !segment.directory.empty();
  if (const int cause = moves ? access_error(segment.directory, S_IFDIR) : 0) {
    throw Error("cannot work in {}: {}", segment.directory, describe(cause));
  }
  int cause = ENOENT;
  for (const std::string& path : candidate_paths(line, segment)) {
    const int found = access_error(path, S_IFREG);
    if (found == 0) return moves ? std::filesystem::absolute(path).string() : path;
    if (cause == ENOENT && found != ENOTDIR) cause = found;
  }
  const std::string& name = segment.argv.front();
  const std::string_view hint = &segment == &line.segments.front() ? "" : kColonHint;
  if (cause == ENOENT && name.find('/') == std::string::npos) {
    throw Error("cannot run {}: it is not found in PATH or in the working directory{}", name, hint);
  }
  throw Error("cannot run {}: {}{}", name, describe(cause), hint);
}

std::string user_variable(const CommandLine& line, const std::string& name) {
  const char* inherited = std::getenv(name.c_str());
  std::string value = inherited != nullptr ? inherited : "";
  for (const std::string& assignment : line.environment) {
    if (assignment.starts_with(name + "=")) value = assignment.substr(name.size() + 1);
  }
  return value;
}

}  // namespace psched::launch
