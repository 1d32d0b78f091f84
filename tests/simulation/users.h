// The people on the machine: their apruns, their jobs and their commands.
#pragma once

#include "aprun.h"

namespace psched::daemon::simulation {

class Users {
 public:
  using Answered = std::function<void(const protocol::FromDaemon&)>;

  explicit Users(Host& host);

  // Both make up what is asked for.
  void launch();
  void submit();
  void launch(UserId uid, protocol::Post post, Script script);
  // As psmgr does. Nothing is answered if the daemon is down, or dies first.
  void command(UserId uid, protocol::ToDaemon request, Answered answered = {});

  std::list<Aprun> apruns;
  std::vector<Apid> jobs;  // The acknowledged ones.

 private:
  UserId make_user();
  protocol::Post make_post();
  Script make_script();

  Host& host_;
  Dice& dice_;
};

}  // namespace psched::daemon::simulation
