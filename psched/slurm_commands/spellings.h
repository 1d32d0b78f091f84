// How Slurm writes times, sizes, signals, hosts and file names. The parsers throw Error.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/units.h"

namespace psched::slurm_commands {

// "MINUTES", "M:S", "H:M:S", "DAYS-H", "DAYS-H:M" or "DAYS-H:M:S", rounded up to minutes. Zero
// stands for no limit.
Duration parse_time_limit(std::string_view text);
// squeue's "4:05" and "1-02:03:04".
std::string brief_span(Duration span);
// sacct's and scontrol's "00:04:05".
std::string full_span(Duration span);
// sacct's CPU times: "04:05.250", or as the last from an hour on.
std::string fine_span(Duration span);

// "now+90", "now-2days", "16:00", "4:00pm", "noon", "tomorrow", "2030-01-20T12:34", "01/20/30". A
// bare time of day is today's; with `is_future`, it is tomorrow's once today's has passed.
WallTime parse_moment(std::string_view text, WallTime now, bool is_future);
// "2030-01-20T12:34:00" in the local zone, or as SLURM_TIME_FORMAT has it.
std::string format_moment(WallTime when);

// Megabytes, or with K, M, G or T.
Bytes parse_memory(std::string_view text);
// "1500M", "1.50G": in the largest unit that has it exactly, unless `unit` is one of K, M, G or T.
std::string format_memory(Bytes size, char unit = '\0');

// "10", "USR1" or "SIGUSR1".
int parse_signal(std::string_view text);

// --signal's "[B:]SIGNAL[@SECONDS]".
struct EarlySignal {
  int signal = 0;
  Duration lead{};
  bool to_script = false;  // Otherwise it goes to srun's tasks.
};
EarlySignal parse_early_signal(std::string_view text);

// "a[01-03,7],b"
std::vector<std::string> expand_hosts(std::string_view text);

// Gives what stands for a letter; `width` has the digits that came before it.
using PatternFiller =
    std::function<std::optional<std::string>(char letter, std::string_view width)>;
// A file name such as "out-%4j". Any % that is not filled in comes out as `percent`.
std::string fill_pattern(std::string_view pattern, const PatternFiller& fill,
                         std::string_view percent);
std::string zero_padded(std::string_view digits, std::string_view width);

}  // namespace psched::slurm_commands
