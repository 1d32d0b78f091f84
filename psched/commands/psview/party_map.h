// The machine at one look: CPUs across, parties down, and a letter for each application.
#pragma once

#include <map>
#include <string>

#include "gang/api/snapshot.h"
#include "psched/commands/common/table.h"

namespace psched::commands {

// The letter, and on a terminal the colour, that stands for each launched application. They follow
// from the apid, so that they stay the same while others come and go.
class AppLetters {
 public:
  AppLetters(const gang::Snapshot& snapshot, bool colour);

  // The letter, `count` times.
  std::string draw(Apid apid, std::size_t count = 1) const;

 private:
  std::map<Apid, unsigned> index_;
  bool colour_;
};

// With its title. A wide machine goes on in further bands; where those would take more than
// `height` lines, a column stands for several CPUs.
Lines party_map(const gang::Snapshot& snapshot, const AppLetters& keys, std::size_t width,
                std::size_t height);

}  // namespace psched::commands
