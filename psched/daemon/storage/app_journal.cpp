#include "psched/daemon/storage/app_journal.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>
#include <set>

#include "kernel_iface/clock.h"
#include "kernel_iface/kernel_text.h"
#include "kernel_iface/ownership.h"
#include "psched/daemon/runtime/log.h"
#include "psched/protocol/json_codec.h"

namespace psched::daemon {
namespace {

constexpr const char* kTreesFile = "/.footprints";

// Each version of a record is one line, added to the end of its file. It starts a new line, so
// that one torn by a crash or a full disk spoils only itself. Returns the file's size.
off_t append_line(const std::string& path, const std::string& text) {
  const auto file = kernel::Descriptor::open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW);
  if (!kernel::write_all(file.get(), '\n' + text)) throw_errno("cannot write {}", path);
  return lseek(file.get(), 0, SEEK_CUR);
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

// The number that a file's name starts with, or zero.
Apid apid_in(const std::string& name) { return Apid(kernel::leading_number(name)); }

// None if it is missing. Throws unless it is a plain file that only we could have written.
std::optional<std::string> read_own(const std::string& path) {
  struct stat found {};
  if (lstat(path.c_str(), &found) != 0) return std::nullopt;
  if (const auto why = kernel::foreign_writer(path)) throw Error("{}", *why);
  if (!S_ISREG(found.st_mode) || found.st_nlink != 1) throw Error("it is not a plain file");
  return kernel::read_file(path, 256 * kMiB);
}

void set_aside(const std::string& path, std::string_view why) {
  const std::string kept =
      fmt::format("{}.damaged-{}", path, kernel::wall_now().time_since_epoch().count());
  if (rename(path.c_str(), kept.c_str()) != 0) return;
  log::warning("the record {} cannot be used, since {}; it is kept as {}", path, why, kept);
}

bool all_end_with(const std::vector<std::string>& paths, const std::string& ending) {
  return std::ranges::all_of(paths,
                             [&](const std::string& path) { return path.ends_with(ending); });
}

struct Reading {
  std::optional<AppRecord> newest;  // Of its valid versions.
  std::string problem;              // With the file, or with its last version.
};

Reading read_record(const std::string& path, Apid apid) {
  Reading reading;
  std::string content;
  try {
    content = read_own(path).value_or("");
  } catch (const std::exception& error) {
    reading.problem = error.what();
  }
  const std::vector<std::string_view> lines = split(content, '\n');
  for (auto line = lines.rbegin(); line != lines.rend() && !reading.newest; ++line) {
    if (line->empty()) continue;
    try {
      AppRecord record = protocol::from_json_text<AppRecord>(*line);
      check_record(record);
      if (record.posting.apid != apid) throw Error("it is of application {}", record.posting.apid);
      reading.newest = std::move(record);
    } catch (const Error& error) {
      if (reading.problem.empty()) reading.problem = error.what();
    }
  }
  return reading;
}

}  // namespace

AppJournal::AppJournal(const protocol::RunDirectory& directory)
    : folder_(directory.apteams()),
      tree_('/' + directory.cgroup_name()),
      spare_(directory),
      boot_(kernel::boot_id()) {
  // On a full disk this may fail, and the copy serves.
  mkdir(folder_.c_str(), 0700);
}

// Once the run directory has been deleted, anyone may make another by its name.
bool AppJournal::folder_is_ours() const {
  struct stat found {};
  return lstat(folder_.c_str(), &found) == 0 && S_ISDIR(found.st_mode) &&
         found.st_uid == geteuid() && (found.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

// The copies come last.
std::vector<std::string> AppJournal::folders() const {
  std::vector<std::string> all = spare_.all();
  if (folder_is_ours()) all.insert(all.begin(), folder_);
  return all;
}

// Has `write` put something in the run directory, and in the spare one if that fails or `twice`.
void AppJournal::store(const std::function<void(const std::string& folder)>& write,
                       bool twice) const {
  bool stored = false;
  try {
    if (!folder_is_ours()) mkdir(folder_.c_str(), 0700);
    if (folder_is_ours()) {
      write(folder_);
      stored = true;
    }
  } catch (const std::system_error&) {
    // The disk is full, most likely.
  }
  try {
    if (twice || !stored) write(spare_.path());
  } catch (const std::system_error&) {
    if (!stored) throw;
  }
}

bool AppJournal::save(AppRecord& record) const try {
  ++record.version;
  const std::string text = protocol::to_json_text(record);
  store([&](const std::string& folder) { save_in(folder, record.posting.apid, text); },
        !record.team.roots.empty() && !record.account);
  return true;
} catch (const std::system_error& error) {
  log::error("{}; a restart would not know the present state of application {}", error.what(),
             record.posting.apid);
  return false;
}

// The copy goes first: it may be the older of the two.
void AppJournal::erase(Apid apid) const {
  if (const auto spare = spare_.existing()) unlink(file_in(*spare, apid).c_str());
  if (folder_is_ours()) unlink(file_in(folder_, apid).c_str());
}

std::vector<AppRecord> AppJournal::load() const {
  std::map<Apid, AppRecord> newest;
  std::set<Apid> to_rewrite;
  std::vector<std::string> to_remove;
  for (const std::string& folder : folders()) {
    for (const std::string& name : kernel::list_directory(folder)) {
      const Apid apid = apid_in(name);
      const std::string path = file_in(folder, apid);
      if (name != std::to_string(number(apid))) continue;
      Reading reading = read_record(path, apid);
      // erase() knows only one spare directory, and an earlier daemon may have had another.
      const bool in_old_spare = folder != folder_ && folder != spare_.existing();
      if (!reading.problem.empty()) set_aside(path, reading.problem);
      if (!reading.problem.empty() || in_old_spare) to_rewrite.insert(apid);
      if (reading.problem.empty() && (in_old_spare || !reading.newest)) to_remove.push_back(path);
      if (reading.newest && reading.newest->version >= newest[apid].version) {
        newest[apid] = std::move(*reading.newest);
      }
    }
  }
  std::vector<AppRecord> records;
  bool whole = true;
  for (auto& [apid, found] : newest) {
    AppRecord& record = records.emplace_back(std::move(found));
    if (to_rewrite.contains(apid)) whole = save(record) && whole;
    if (record.boot == boot_) continue;
    record.aprun.reset();
    record.checkpoint.holder.reset();
    record.team = {.shepherd = false};
  }
  for (const std::string& path : to_remove) {
    if (whole) unlink(path.c_str());
  }
  return records;
}

Apid AppJournal::highest_apid() const {
  Apid highest{};
  for (const std::string& folder : folders()) {
    for (const std::string& name : kernel::list_directory(folder)) {
      if (number(apid_in(name)) < UINT64_MAX / 4) highest = std::max(highest, apid_in(name));
    }
  }
  return highest;
}

void AppJournal::add(const kernel::CgroupTrees& trees) const {
  const std::string text = protocol::to_json_text(trees);
  store(
      [&](const std::string& folder) {
        const std::string path = folder + kTreesFile;
        if (kernel::try_read_file(path).value_or("").find(text) == std::string::npos) {
          append_line(path, text);
        }
      },
      !trees.paths.empty() || !trees.outside.empty());
}

std::vector<kernel::CgroupTrees> AppJournal::cgroup_trees() const {
  std::vector<kernel::CgroupTrees> found;
  for (const std::string& folder : folders()) {
    const std::string path = folder + kTreesFile;
    try {
      const std::string content = read_own(path).value_or("");
      for (const std::string_view line : split(content, '\n')) {
        if (!line.ends_with('}')) continue;
        const auto& one = found.emplace_back(protocol::from_json_text<kernel::CgroupTrees>(line));
        if (all_end_with(one.paths, tree_) && all_end_with(one.outside, '/' + outside_group_name()))
          continue;
        found.pop_back();
        throw Error("it names a group that is not ours");
      }
    } catch (const std::exception& error) {
      set_aside(path, error.what());
    }
  }
  return found;
}

void AppJournal::clean_up() const {
  for (const kernel::CgroupTrees& trees : cgroup_trees()) trees.remove();
  for (const std::string& folder : folders()) unlink((folder + kTreesFile).c_str());
  for (const std::string& spare : spare_.all()) {
    for (const std::string& name : kernel::list_directory(spare)) {
      const Apid apid = apid_in(name);
      const auto copy = read_record(file_in(spare, apid), apid).newest;
      const auto original = read_record(file_in(folder_, apid), apid).newest;
      if (copy && (!folder_is_ours() || (original && original->version >= copy->version))) {
        unlink(file_in(spare, apid).c_str());
      }
    }
    rmdir(spare.c_str());
  }
}

}  // namespace psched::daemon
