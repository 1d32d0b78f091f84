#include "psched/daemon/roll.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>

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

std::string file_in(const std::string& folder, Apid apid) {
  return fmt::format("{}/{}", folder, apid);
}

void save_in(const std::string& folder, Apid apid, const std::string& text) {
  constexpr off_t kMostVersions = 16;
  const std::string path = file_in(folder, apid);
  if (append_line(path, text) <= kMostVersions * static_cast<off_t>(text.size())) return;
  const std::string draft = folder + "/.draft";
  unlink(draft.c_str());
  append_line(draft, text);
  if (rename(draft.c_str(), path.c_str()) != 0) throw_errno("cannot replace {}", path);
}

void load_from(const std::string& folder, std::map<Apid, Entry>& newest) {
  for (const std::string& name : kernel::list_directory(folder)) {
    if (name.starts_with('.')) continue;
    const std::string path = fmt::format("{}/{}", folder, name);
    std::vector<Entry> versions = whole_lines<Entry>(path);
    if (versions.empty()) {
      unlink(path.c_str());
    } else if (Entry& known = newest[versions.back().posting.apid];
               known.edition <= versions.back().edition) {
      known = std::move(versions.back());
    }
  }
}

}  // namespace

std::string describe(const Holds& holds) {
  if (holds.batch) return "suspended by its batch system";
  if (holds.administrator) return "suspended by an administrator, until psmgr resume";
  if (holds.owner) return "suspended by its owner, until psmgr resume";
  return "suspended from its terminal, until fg or bg";
}

Roll::Roll(const protocol::RunDirectory& directory)
    : folder_(directory.apteams()),
      spare_("/dev/shm/" + directory.cgroup_name()),
      boot_(kernel::boot_id()) {
  if (mkdir(folder_.c_str(), 0700) != 0 && errno != EEXIST) throw_errno("cannot make {}", folder_);
}

// Anyone may make a name in /dev/shm.
bool Roll::spare_is_ours() const {
  struct stat found {};
  return lstat(spare_.c_str(), &found) == 0 && S_ISDIR(found.st_mode) && found.st_uid == geteuid();
}

bool Roll::save(Entry& entry) const try {
  ++entry.edition;
  const std::string text = protocol::to_json_text(entry);
  try {
    save_in(folder_, entry.posting.apid, text);
  } catch (const std::system_error&) {
    mkdir(spare_.c_str(), 0700);
    if (!spare_is_ours()) throw;
    save_in(spare_, entry.posting.apid, text);
  }
  return true;
} catch (const std::system_error& error) {
  log::error("{}; a restart would not know the present state of application {}", error.what(),
             entry.posting.apid);
  return false;
}

void Roll::erase(Apid apid) const {
  unlink(file_in(folder_, apid).c_str());
  if (spare_is_ours() && unlink(file_in(spare_, apid).c_str()) == 0) rmdir(spare_.c_str());
}

std::vector<Entry> Roll::load() const {
  std::map<Apid, Entry> newest;
  load_from(folder_, newest);
  if (spare_is_ours()) load_from(spare_, newest);
  std::vector<Entry> entries;
  for (auto& [apid, found] : newest) {
    Entry& entry = entries.emplace_back(std::move(found));
    if (entry.boot == boot_) continue;
    entry.aprun.reset();
    entry.team = {.shepherd = false};
  }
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
