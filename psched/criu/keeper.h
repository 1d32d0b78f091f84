// The first process of a restored application's pid namespace. As root it opens the application's
// files and runs CRIU. Then it becomes the owner for good, and is the shepherd's parent.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "psched/criu/user_files.h"
#include "psched/launch/aprun/stand_in.h"
#include "psched/protocol/checkpoint.h"

namespace psched::criu {

class Keeper {
 public:
  static constexpr std::string_view kRestored = "+";

  // `held` are the manifest's streams, or none if the application's aprun is gone.
  Keeper(const protocol::CheckpointOrder& order, const Manifest& manifest,
         std::vector<kernel::Descriptor> held)
      : order_(order), manifest_(manifest), held_(std::move(held)) {}

  // Sends kRestored or the cause of a failure on `link`, and waits for consent there.
  [[noreturn]] void run(const std::string& image, const std::string& scratch,
                        kernel::Descriptor link);

 private:
  bool is_detached() const { return !order_.restore.value().holder; }
  void open_files(const FileTable& table, const UserFiles& files, const std::string& scratch);
  void replace_streams(const FileTable& table, const UserFiles& files);
  kernel::Descriptor replacement_for(StreamKind kind);
  int output();
  void cut_back_outputs(const FileTable& table) const;
  bool is_own_output(const std::string& path) const;
  void run_criu(const std::string& scratch) const;
  void keep();

  const protocol::CheckpointOrder& order_;
  const Manifest& manifest_;
  std::vector<kernel::Descriptor> held_;
  std::map<FileId, kernel::Descriptor> opened_;
  // The shepherd's standard output and error, where they are files.
  std::map<int, kernel::Descriptor> redirected_;
  kernel::Descriptor reports_;  // The shepherd's end.
  launch::StandIn stand_in_;
  std::set<std::string> scratch_folders_;
};

}  // namespace psched::criu
