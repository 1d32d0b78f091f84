// Images as files, in a folder that only root can enter:
//   APID/application.json  the application's record, which names its last whole image.
//   APID/N/                that image, and perhaps the next one, in the making.
//   APID/mapped/           copies of its programs and libraries.
#pragma once

#include <set>

#include "psched/daemon/checkpoint/images.h"
#include "psched/daemon/runtime/event_loop.h"
#include "psched/daemon/runtime/setup.h"

namespace psched::daemon {

// The text of an application.json. Throws unless it is that of a stored application.
AppRecord decode_stored_record(std::string_view text);

class ImageStore final : public Images {
 public:
  ImageStore(EventLoop& control, const Setup& setup, bool has_cgroups);

  std::string obstacle() const override;
  std::vector<AppRecord> load() override;
  void commit(const AppRecord& record, Storage::Saved saved) override;
  void erase(Apid apid) override;
  bool is_gone(const std::string& path) const override;
  std::unique_ptr<CriuRun> start(protocol::CheckpointOrder order, kernel::Descriptor notes,
                                 CriuRun::OnNews on_news) override;

  // For psched --check: a sentence on whether checkpoints work. It runs the loop until it knows.
  std::string try_criu();
  // Collects the programs that have ended.
  void reap();

 private:
  std::string folder_of(Apid apid) const { return fmt::format("{}/{}", folder_, apid); }
  AppRecord read_record(Apid apid) const;
  Worker& worker();

  EventLoop& control_;
  const std::string criu_;
  const std::string run_directory_;
  const std::string folder_;
  const bool has_cgroups_;
  std::set<pid_t> children_;
  std::optional<Worker> worker_;  // Most daemons never need one.
};

}  // namespace psched::daemon
