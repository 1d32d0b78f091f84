// Where one daemon and its clients meet, and what each file there is called.
#pragma once

#include <string>

#include "kernel_iface/descriptor.h"

namespace psched::protocol {

class RunDirectory {
 public:
  // $PSCHED_DIR, else the system's if it exists, else the user's own for this host and confinement.
  static RunDirectory find();
  static RunDirectory system();
  explicit RunDirectory(std::string path) : path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  bool is_system() const;
  // For root: throws if another user could have written there, or where the database lies.
  void check_trusted() const;
  // Makes it if it is missing. Throws unless it is ours and trusted; an ordinary user's is closed
  // to other writers.
  void claim() const;
  // Ours, or missing, and not meant for a daemon that somebody else starts.
  bool may_have_personal_daemon() const;

  // Both return a socket that is closed on exec. connect() leaves the cause of a failure in errno.
  kernel::Descriptor listen() const;
  kernel::Descriptor connect() const;

  std::string socket() const { return path_ + "/socket"; }
  std::string status() const { return path_ + "/status"; }
  std::string capacity() const { return path_ + "/capacity"; }
  std::string job_table() const { return path_ + "/jobs"; }
  std::string apteams() const { return path_ + "/apteams"; }
  std::string daemon_lock() const { return path_ + "/daemon.lock"; }
  std::string guardian_lock() const { return path_ + "/guardian.lock"; }
  std::string start_lock() const { return path_ + "/start.lock"; }
  std::string transfer_lock() const { return path_ + "/gpus.lock"; }
  // Left by a daemon that somebody started on purpose: no personal one may take its place.
  std::string managed_mark() const { return path_ + "/managed"; }
  // Leads to where the detached jobs are kept, once there have been any.
  std::string queue_link() const { return path_ + "/queue"; }
  // A personal daemon's: that its systemd unit has been seen to, and what to tell its user of that.
  std::string service_mark() const { return path_ + "/service"; }
  std::string service_notice() const { return path_ + "/service.notice"; }
  std::string log() const { return path_ + "/psched.log"; }
  std::string configuration() const;
  std::string database() const;
  // Of the group that holds this daemon's apteams.
  std::string cgroup_name() const;

 private:
  std::string path_;
};

}  // namespace psched::protocol
