// The first part of a seed: work arrives, and things befall it. Each seed has only some kinds of
// trouble, since one kind can hide what another does: a restart starts whatever was stranded.
#pragma once

#include "users.h"

namespace psched::daemon::simulation {

class Storm {
 public:
  Storm(Host& host, Users& users);

  // No new trouble follows, and the disks and the kernel work again.
  void end();

 private:
  using Trouble = std::function<void(const Application&)>;

  std::vector<Trouble> orders();
  std::vector<Trouble> accidents();
  std::vector<Task> outages();
  void go_on();
  void strike(Apid apid);
  void note_excuses(Apid apid);
  void excuse(const Application& app);
  void with_aprun(const Application& app, void (Aprun::*action)());
  void for_a_while(const char* what, const std::function<void(bool on)>& set);
  NodeSet any_node();

  Host& host_;
  Users& users_;
  Dice& dice_;
  std::vector<Trouble> troubles_;
  std::vector<Task> outages_;
  std::vector<Task> repairs_;
  unsigned calm_changes_;  // For each change of an application's state that is struck at.
  bool journal_was_full_ = false;
  bool over_ = false;
};

}  // namespace psched::daemon::simulation
