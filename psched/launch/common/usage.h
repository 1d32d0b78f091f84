// The resources that an application's processes have used, as their parent's kernel counts them.
#pragma once

#include <fmt/format.h>
#include <sys/resource.h>

#include <string>

#include "config/units.h"

namespace psched::launch {

struct Usage {
  Duration user{};
  Duration system{};
  Bytes largest_process = 0;
  long blocks_in = 0;
  long blocks_out = 0;

  static Usage of(const rusage& counts) {
    const auto span = [](timeval time) {
      return std::chrono::seconds(time.tv_sec) + Duration(time.tv_usec);
    };
    return {span(counts.ru_utime), span(counts.ru_stime), counts.ru_maxrss * kKiB,
            counts.ru_inblock, counts.ru_oublock};
  }
  // Those that have been reaped, also before this process became aprun by exec.
  static Usage of_children() {
    rusage counts{};
    getrusage(RUSAGE_CHILDREN, &counts);
    return of(counts);
  }

  // A peak cannot be subtracted; unless it has risen, it is not known, and zero.
  Usage since(const Usage& before) const {
    return {user - before.user, system - before.system,
            largest_process > before.largest_process ? largest_process : 0,
            blocks_in - before.blocks_in, blocks_out - before.blocks_out};
  }
  Duration cpu_time() const { return user + system; }

  // ALPS's closing line.
  std::string line(Apid apid) const {
    return fmt::format(
        "Application {} resources: utime ~{:.0f}s, stime ~{:.0f}s, Rss ~{}, inblocks ~{}, "
        "outblocks ~{}\n",
        number(apid), to_seconds(user), to_seconds(system), largest_process / kKiB, blocks_in,
        blocks_out);
  }
};

}  // namespace psched::launch
