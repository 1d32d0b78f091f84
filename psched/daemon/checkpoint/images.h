// Where checkpoint images are kept, and how they are made and restored. ImageStore is the real one.
// Callbacks run on the loop.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "kernel_iface/descriptor.h"
#include "psched/daemon/storage/storage.h"

namespace psched::daemon {

// One dump or restore. Destroying it before its last consent() calls it off.
class CriuRun : public Interface {
 public:
  using OnNews = std::function<void(const protocol::CheckpointNews&)>;

  virtual void consent() = 0;
};

class Images : public Interface {
 public:
  // Why no checkpoint can be made, with the way out; empty if nothing is known against it.
  virtual std::string obstacle() const = 0;

  // The applications that have an image, as they would be after a reboot.
  virtual std::vector<AppRecord> load() = 0;
  // Makes the record's image the application's only one. It calls back once that is on the disk.
  virtual void commit(const AppRecord& record, Storage::Saved saved) = 0;
  virtual void erase(Apid apid) = 0;
  virtual bool is_gone(const std::string& path) const = 0;

  // It fills in the order's program and folders. The last news is `done` or `failed`.
  virtual std::unique_ptr<CriuRun> start(protocol::CheckpointOrder order, kernel::Descriptor notes,
                                         CriuRun::OnNews on_news) = 0;
};

}  // namespace psched::daemon
