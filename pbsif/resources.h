// A batch job's resource list, as qsub -l spells it, and what it means to psched.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "gang/api/request.h"
#include "limits/limits.h"
#include "limits/processors.h"

namespace psched::pbsif {

class Resources {
 public:
  // The names, for --help.
  static std::string_view help();

  // Adds "mppe=4,pmppmem=1gb,mppnodes=\"5,6\"". PBS's own resources, such as walltime, are passed
  // over. Throws Error for an unknown name, a bad value, or a second value for a name.
  void add(std::string_view list);

  // The values of those that are psched's, by name.
  const std::map<std::string, std::string>& values() const { return values_; }
  // As add() takes it.
  std::string list() const;

  // A queue's default gives mppe=0 even to a job that asks for its processors with mppwidth. So
  // where mppe and mppssp grant nothing, mppssp is mppwidth times mppdepth.
  limits::Limits limits(const std::string& source) const;
  // What the ALPS names say of aprun's -n, -d, -N, -m, -L, -h and -a; none if they say nothing.
  std::optional<gang::Part> shape() const;
  // mpptime, which is aprun's -t.
  std::optional<Duration> cpu_time() const;
  unsigned gpus() const;

 private:
  void set(std::string_view typed_name, std::string_view value);

  std::map<std::string, std::string> values_;
};

// What a request counts as against mppe and mppssp. A malleable one counts at its widest.
limits::Processors processors_of(const gang::Request& request);

}  // namespace psched::pbsif
