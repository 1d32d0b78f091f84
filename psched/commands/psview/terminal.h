// Standard output as a screen, and the loop that redraws it.
#pragma once

#include <functional>
#include <string>

#include "config/units.h"
#include "psched/commands/psview/overview.h"

namespace psched::commands {

// Whether stdout is a terminal that can be drawn on.
bool is_drawable();
// Its width, and colour unless NO_COLOR is set. A pipe gets 80 plain columns. There is no height.
Screen output_screen();

// Takes over the terminal and redraws it until q or a signal ends the program; then, and on Ctrl-Z,
// puts it back as it was.
void watch_on_terminal(Duration interval, const std::function<Lines(const Screen&)>& draw);
// Prints one report after another until the reader goes away.
void watch_in_pipe(Duration interval, const std::function<std::string()>& report);

}  // namespace psched::commands
