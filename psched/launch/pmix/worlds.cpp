#include "psched/launch/pmix/worlds.h"

#include <unistd.h>

#include <climits>
#include <memory>

#include "config/spelling.h"
#include "config/text.h"
#include "kernel_iface/process.h"
#include "psched/launch/common/warn.h"
#include "psched/launch/pmix/info_list.h"

namespace psched::launch::pmix {
namespace {

using Generator = pmix_status_t (*)(const char*, char**);

void add_map(InfoList& job, const char* key, Generator generate, const std::string& list) {
  char* packed = nullptr;
  check(generate(list.c_str(), &packed), "describe the application");
  const std::unique_ptr<char, decltype(&free)> owner(packed, &free);
  job.add(key, packed, PMIX_REGEX);
}

void describe_host(InfoList& job, std::uint32_t size) {
  const std::string host = kernel::host_name();
  std::string ranks = "0";
  for (std::uint32_t rank = 1; rank < size; ++rank) ranks += fmt::format(",{}", rank);
  add_map(job, PMIX_NODE_MAP, PMIx_generate_regex, host);
  add_map(job, PMIX_PROC_MAP, PMIx_generate_ppn, ranks);
}

void describe_rank(InfoList& job, pmix_rank_t rank, std::uint32_t appnum) {
  InfoList process;
  process.add(PMIX_RANK, &rank, PMIX_PROC_RANK);
  process.add(PMIX_APPNUM, appnum);
  process.add(PMIX_LOCAL_RANK, static_cast<std::uint16_t>(rank));
  process.add(PMIX_NODE_RANK, static_cast<std::uint16_t>(rank));
  job.add(PMIX_PROC_DATA, process);
}

void on_registered(pmix_status_t status, void* /*context*/) {
  if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED) return;
  warn(fmt::format("the PMIx server: cannot register the application: {}",
                   PMIx_Error_string(status)));
  std::_Exit(1);
}

}  // namespace

void Worlds::add(std::string_view order) {
  const std::vector<std::string_view> words = split_blanks(order);
  std::vector<std::uint32_t> appnums;
  for (std::uint32_t program = 0; program + 1 < words.size(); ++program) {
    appnums.insert(appnums.end(), parse_integer(words[program + 1]), program);
  }
  const auto size = static_cast<std::uint32_t>(appnums.size());

  InfoList& job = jobs_.emplace_back();
  for (const char* key : {PMIX_JOB_SIZE, PMIX_UNIV_SIZE, PMIX_MAX_PROCS}) job.add(key, size);
  job.add(PMIX_JOB_NUM_APPS, static_cast<std::uint32_t>(words.size() - 1));
  job.add(PMIX_TMPDIR, scratch_);
  job.add(PMIX_NSDIR, fmt::format("{}/{}", scratch_, words.at(0)));
  const bool launcher_cleans = true;
  job.add(PMIX_TDIR_RMCLEAN, &launcher_cleans, PMIX_BOOL);
  describe_host(job, size);
  for (pmix_rank_t rank = 0; rank < size; ++rank) describe_rank(job, rank, appnums[rank]);

  // From release 5 on we are on libpmix's own thread, so the blocking forms would never return. It
  // takes these in order, and before the client that is being accepted.
  pmix_proc_t process{};
  words[0].copy(process.nspace, PMIX_MAX_NSLEN);
  check(PMIx_server_register_nspace(process.nspace, static_cast<int>(size), job.data(), job.size(),
                                    on_registered, nullptr),
        "register the application");
  for (; process.rank < size; ++process.rank) {
    unsigned& rank = ranks_.emplace_back(ranks_.size());
    check(
        PMIx_server_register_client(&process, geteuid(), getegid(), &rank, on_registered, nullptr),
        "register a rank");
  }
}

}  // namespace psched::launch::pmix
