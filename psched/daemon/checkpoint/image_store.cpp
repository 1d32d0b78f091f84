#include "psched/daemon/checkpoint/image_store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "kernel_iface/kernel_text.h"
#include "kernel_iface/ownership.h"
#include "psched/daemon/checkpoint/criu_process.h"
#include "psched/daemon/jobs/job_files.h"
#include "psched/daemon/runtime/log.h"
#include "psched/daemon/storage/durable.h"
#include "psched/protocol/json_codec.h"

namespace psched::daemon {
namespace {

constexpr const char* kRecordFile = "/application.json";

struct StoredApplication {
  static constexpr unsigned kFormat = 1;

  unsigned format = kFormat;
  AppRecord application;
  PSCHED_FIELDS(format, application)
};

std::string store_folder(const Setup& setup) {
  const std::string& named = setup.configured.checkpoint_directory;
  if (!named.empty()) return std::filesystem::absolute(named);
  const std::filesystem::path queue = queue_folder(setup.directory);
  return setup.directory.is_system() ? (queue.parent_path() / "checkpoints").string()
                                     : queue.string() + "-checkpoints";
}

// A dump that is under way holds the lock, and clears up after itself.
void remove_unless_locked(const std::string& folder, const std::function<void()>& remove) {
  const auto lock = kernel::Descriptor::open(folder, O_RDONLY | O_DIRECTORY);
  if (flock(lock.get(), LOCK_EX | LOCK_NB) == 0) remove();
}

void remove_images(const std::string& folder, const std::function<bool(unsigned)>& is_unwanted) {
  for (const std::string& name : kernel::list_directory(folder)) {
    const auto image = kernel::leading_number<unsigned>(name);
    if (image > 0 && is_unwanted(image)) std::filesystem::remove_all(folder + '/' + name);
  }
}

}  // namespace

AppRecord decode_stored_record(std::string_view text) {
  auto stored = protocol::from_json_text<StoredApplication>(text);
  if (stored.format > StoredApplication::kFormat) throw Error("a later release wrote it");
  check_record(stored.application);
  if (!stored.application.is_stored()) throw Error("it is not a stored application's");
  return std::move(stored.application);
}

ImageStore::ImageStore(EventLoop& control, const Setup& setup, bool has_cgroups)
    : control_(control),
      criu_(setup.configured.criu),
      run_directory_(setup.directory.path()),
      folder_(store_folder(setup)),
      has_cgroups_(has_cgroups) {}

Worker& ImageStore::worker() { return worker_ ? *worker_ : worker_.emplace("images"); }

std::string ImageStore::obstacle() const {
  if (geteuid() != 0) return "checkpoints need a daemon that runs as root";
  if (!kernel::can_copy_descriptors()) return "checkpoints need pidfd_getfd, from Linux 5.6";
  if (!criu_.starts_with('/') || access(criu_.c_str(), X_OK) != 0) {
    return fmt::format(
        "checkpoints need CRIU, and {} is not there; install it, or set /Checkpoint/Criu to its "
        "path",
        criu_);
  }
  if (!has_cgroups_) return "checkpoints need a cgroup freezer, which the signals back end lacks";
  if (const auto why = kernel::foreign_writer_along(criu_))
    return fmt::format("root will not run {}, since {}", criu_, *why);
  if (const auto why = kernel::foreign_writer_along(folder_)) {
    return fmt::format(
        "images cannot be kept in {}, since {}; correct that, or set /Checkpoint/Directory",
        folder_, *why);
  }
  return {};
}

std::string ImageStore::try_criu() {
  protocol::CheckpointNews result{.stage = protocol::CheckpointStage::failed, .text = obstacle()};
  if (result.text.empty()) {
    const CriuProcess process(control_, {criu_, run_directory_}, {}, [&](const auto& news) {
      result = news;
      control_.stop();
    });
    control_.run();
  }
  return result.stage == protocol::CheckpointStage::done
             ? fmt::format("Checkpoints use CRIU {}, and are kept in {}.", result.text, folder_)
             : fmt::format("No checkpoint can be made: {}.", result.text);
}

AppRecord ImageStore::read_record(Apid apid) const {
  const std::string path = folder_of(apid) + kRecordFile;
  if (const auto why = kernel::foreign_writer_along(path)) throw Error("{}", *why);
  AppRecord record = decode_stored_record(kernel::read_file(path, 256 * kMiB));
  if (record.posting.apid != apid) throw Error("it is not that application's");
  return record;
}

std::vector<AppRecord> ImageStore::load() {
  std::vector<AppRecord> records;
  for (const std::string& name : kernel::list_directory(folder_)) {
    const Apid apid{kernel::leading_number(name)};
    const std::string folder = folder_of(apid);
    if (name != std::to_string(number(apid))) continue;
    try {
      if (const auto why = kernel::foreign_writer_along(folder)) throw Error("{}", *why);
      if (is_gone(folder + kRecordFile)) {
        remove_unless_locked(folder, [&] { std::filesystem::remove_all(folder); });
        continue;
      }
      const unsigned whole =
          records.emplace_back(read_record(apid)).checkpoint.image.value().number;
      remove_unless_locked(folder, [&] {
        remove_images(folder, [whole](unsigned image) { return image != whole; });
      });
    } catch (const std::exception& error) {
      log::error("the image in {} is left as it is, and not restarted: {}", folder, error.what());
    }
  }
  return records;
}

void ImageStore::commit(const AppRecord& record, Storage::Saved saved) {
  worker().post([this, record, saved = std::move(saved)] {
    const std::string folder = folder_of(record.posting.apid);
    std::string problem;
    try {
      write_to(folder + "/draft", O_CREAT | O_TRUNC,
               protocol::to_json_text(StoredApplication{.application = record}), true);
      std::filesystem::rename(folder + "/draft", folder + kRecordFile);
      for (const std::string& each : {folder, folder_}) sync_folder(each);
    } catch (const std::exception& error) {
      problem = error.what();
    }
    control_.post([saved, problem] { saved(problem); });
    const unsigned whole = record.checkpoint.image.value().number;
    if (problem.empty()) remove_images(folder, [whole](unsigned image) { return image < whole; });
  });
}

// The record goes at once, or a crash could bring back an application that has ended.
void ImageStore::erase(Apid apid) {
  const std::string folder = folder_of(apid);
  unlink((folder + kRecordFile).c_str());
  worker().post([this, folder] {
    // CRIU may still be writing there, and then this is called again.
    std::error_code in_use;
    if (std::filesystem::remove_all(folder, in_use) > 0) sync_folder(folder_);
  });
}

bool ImageStore::is_gone(const std::string& path) const {
  return access(path.c_str(), F_OK) != 0 && errno == ENOENT;
}

std::unique_ptr<CriuRun> ImageStore::start(protocol::CheckpointOrder order,
                                           kernel::Descriptor notes, CriuRun::OnNews on_news) {
  if (const std::string why = obstacle(); !why.empty()) throw Error("{}", why);
  std::filesystem::create_directories(std::filesystem::path(folder_).parent_path());
  if (mkdir(folder_.c_str(), 0700) != 0 && errno != EEXIST) throw_errno("cannot make {}", folder_);
  reap();
  order.criu = criu_;
  order.run_directory = run_directory_;
  order.folder = folder_of(order.apid);
  auto process = std::make_unique<CriuProcess>(control_, order, notes, std::move(on_news));
  children_.insert(process->pid());
  return process;
}

void ImageStore::reap() {
  std::erase_if(children_, [](pid_t pid) { return waitpid(pid, nullptr, WNOHANG) != 0; });
}

}  // namespace psched::daemon
