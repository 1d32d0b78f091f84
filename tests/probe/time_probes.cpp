// time_probes LIST COUNT: probes the daemon's published capacity that often, as psched_fit does
// once. Prints the answer, and the median and the 99th percentile in microseconds.
#include <algorithm>

#include "config/spelling.h"
#include "pbsif/fit.h"
#include "psched/protocol/run_directory.h"
#include "psched/protocol/status_file.h"

int main(int argc, char** argv) try {
  using Clock = std::chrono::steady_clock;
  if (argc != 3) throw std::invalid_argument("usage: time_probes LIST COUNT");
  psched::pbsif::Resources resources;
  resources.add(argv[1]);
  psched::protocol::StatusReader<psched::gang::Capacity> reader(
      psched::protocol::RunDirectory::find().capacity());

  std::vector<double> times(psched::parse_integer(argv[2], 1, 100'000'000));
  psched::gang::FitResult verdict;
  for (double& time : times) {
    const auto start = Clock::now();
    verdict = psched::pbsif::probe(reader.read(), resources);
    if (reader.stale()) throw std::runtime_error("the daemon has gone");
    time = std::chrono::duration<double, std::micro>(Clock::now() - start).count();
  }
  std::ranges::sort(times);
  fmt::print("{} {} {}\n", psched::name_of(verdict.fit), times[times.size() / 2],
             times[times.size() * 99 / 100]);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "time_probes: %s\n", error.what());
  return 1;
}
