#include "psched/daemon/roll.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "psched/daemon/log.h"
#include "psched/protocol/json_codec.h"

namespace psched::daemon {
namespace {

// Each version of a record is one line, added to the end of its file. It starts a new line, so
// that one torn by a crash or a full disk spoils only itself. Returns the file's size.
off_t append_line(const std::string& path, const std::string& text) {
  const auto file = kernel::Descriptor::open(path, O_WRONLY | O_CREAT | O_APPEND);
  if (!kernel::write_all(file.get(), '\n' + text)) throw_errno("cannot write {}", path);
  return lseek(file.get(), 0, SEEK_CUR);
}

template <Record T>
std::vector<T> whole_lines(const std::string& path) {
  std::vector<T> records;
  const std::string content = kernel::try_read_file(path).value_or("");
  for (const std::string_view line : split(content, '\n')) {
    try {
      if (!line.empty()) records.push_back(protocol::from_json_text<T>(line));
    } catch (const Error&) {
      log::warning("{} has a torn line, which is passed over", path);
    }
  }
  return records;
}

}  // namespace

std::string describe(const Holds& holds) {
  if (holds.batch) return "suspended by its batch system";
  if (holds.administrator) return "suspended by an administrator, until psmgr resume";
  if (holds.owner) return "suspended by its owner, until psmgr resume";
  return "suspended from its terminal, until fg or bg";
}

Roll::Roll(const protocol::RunDirectory& directory)
    : folder_(directory.apteams()), boot_(kernel::boot_id()) {
  if (mkdir(folder_.c_str(), 0700) != 0 && errno != EEXIST) throw_errno("cannot make {}", folder_);
}

bool Roll::save(const Entry& entry) const try {
  constexpr off_t kMostVersions = 16;
  const std::string path = file_of(entry.posting.apid);
  const std::string text = protocol::to_json_text(entry);
  if (append_line(path, text) > kMostVersions * static_cast<off_t>(text.size())) {
    const std::string draft = folder_ + "/.draft";
    append_line(draft, text);
    if (rename(draft.c_str(), path.c_str()) != 0) throw_errno("cannot replace {}", path);
  }
  return true;
} catch (const std::system_error& error) {
  log::error("{}; a restart would not know the present state of application {}", error.what(),
             entry.posting.apid);
  return false;
}

void Roll::erase(Apid apid) const { unlink(file_of(apid).c_str()); }

std::vector<Entry> Roll::load() const {
  std::vector<Entry> entries;
  for (const std::string& name : kernel::list_directory(folder_)) {
    if (name.starts_with('.')) continue;
    const std::string path = folder_ + '/' + name;
    std::vector<Entry> versions = whole_lines<Entry>(path);
    if (versions.empty()) {
      unlink(path.c_str());
      continue;
    }
    Entry& entry = entries.emplace_back(std::move(versions.back()));
    if (entry.boot == boot_) continue;
    entry.aprun.reset();
    entry.team = {.shepherd = false};
    entry.started.reset();
  }
  std::ranges::sort(entries, {}, [](const Entry& entry) { return entry.posting.apid; });
  return entries;
}

void Roll::add(const kernel::Footprint& footprint) const {
  const std::string text = protocol::to_json_text(footprint);
  if (kernel::try_read_file(footprints()).value_or("").find(text) != std::string::npos) return;
  append_line(footprints(), text);
}

void Roll::remove_footprints() const {
  for (const auto& footprint : whole_lines<kernel::Footprint>(footprints())) footprint.remove();
  unlink(footprints().c_str());
}

}  // namespace psched::daemon
