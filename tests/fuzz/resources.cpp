// A qsub resource list, and its way through the job table.
#include "fuzz.h"
#include "pbsif/job_table.h"

void psched::fuzz::exercise(std::string_view input) {
  pbsif::AllocationTable table;
  pbsif::Resources& given = table["1"].resources;
  given.add(input);
  without_error([&] {
    const pbsif::Resources read = pbsif::decode_table(encode_table(table)).at("1").resources;
    require(read.values() == given.values() && read.limits("") == given.limits("") &&
                read.shape() == given.shape() && read.cpu_time() == given.cpu_time(),
            "the daemon reads what was published");
  });
}
