#include "psched/daemon/rpc/request_bounds.h"

#include <algorithm>

#include "config/error.h"
#include "config/spelling.h"

namespace psched::daemon {
namespace {

constexpr std::size_t kLongestName = 300;  // A PBS job's id is a number and a host's name.
constexpr std::size_t kLongestValue = 4096;
constexpr std::size_t kLongestIndices = 64 * kKiB;
constexpr std::size_t kMostLabels = 256;
constexpr std::size_t kMostLabelBytes = 8192;
constexpr Bytes kMostMemoryPerPe = Bytes{1} << 46U;

void check_length(std::string_view what, const std::string& text, std::size_t most = kLongestName) {
  if (text.size() <= most) return;
  throw Error("{} may have at most {} characters, and '{}' has {}", what, most, excerpt(text),
              text.size());
}

void check_labels(const gang::Request& request) {
  std::size_t count = 0;
  std::size_t bytes = 0;
  for (const gang::Part& part : request.parts) {
    for (const auto* labels : {&part.hard_labels, &part.soft_labels}) {
      count += labels->size();
      for (const std::string& label : *labels) bytes += label.size();
    }
  }
  if (count <= kMostLabels && bytes <= kMostLabelBytes) return;
  throw Error("an application may name at most {} labels, of {} in all; give fewer with -h and -s",
              kMostLabels, describe_size(kMostLabelBytes));
}

void check_counts(const gang::Request& request) {
  std::uint64_t cpus = 0;
  for (const gang::Part& part : request.parts) {
    if (part.pes == 0 || part.depth == 0) throw Error("-n and -d must be at least 1");
    if (part.memory_per_pe > kMostMemoryPerPe) throw Error("request exceeds max memory; lower -m");
    cpus += std::min<std::uint64_t>(std::uint64_t{part.pes} * part.depth, UINT32_MAX);
  }
  if (cpus >= UINT32_MAX) throw Error("no machine has so many CPUs; lower -n or -d");
}

std::uint64_t span_of_lists(const gang::Part& part) {
  std::uint64_t span = part.excluded.span() + (part.nodes ? part.nodes->span() : 0) +
                       (part.numa ? part.numa->span() : 0);
  for (const CpuSet& cpus : part.pinned) span += cpus.span();
  return span;
}

void check_text(const protocol::Join& news) {
  if (news.outputs.size() > 2) throw Error("a task has at most two output files");
}
void check_text(const protocol::Finished& report) { check_length("an ending", report.ending); }
void check_text(const protocol::Book& request) { check_length("a user's name", request.user); }
void check_text(const protocol::Confirm& request) { check_length("a job's id", request.job); }
void check_text(const protocol::JobChanged& news) { check_length("a job's id", news.job); }
void check_text(const protocol::QueryJob& query) { check_length("a job's id", query.job); }
void check_text(const protocol::Restart& request) { check_length("a job's id", request.job); }
void check_text(const protocol::Checkpoint& request) {
  check_length("a job's id", request.job);
  check_length("a path", request.mark);
}
void check_text(const protocol::ListParameters& query) { check_length("a path", query.path); }

void check_text(const protocol::QueryHistory& query) {
  check_length("a user's name", query.filter.user);
}

void check_text(const protocol::QueryLimits& query) { check_length("a user's name", query.user); }

void check_text(const protocol::QueryAudit& query) {
  check_length("a user's name", query.filter.user);
}

void check_text(const protocol::QueryUsage& query) {
  const protocol::UsageFilter& filter = query.filter;
  check_length("a user's name", filter.user);
  if (filter.edges.size() <= protocol::UsageFilter::kMostEdges &&
      std::ranges::is_sorted(filter.edges))
    return;
  throw Error("a report has at most {} periods, in order; ask for longer ones",
              protocol::UsageFilter::kMostEdges - 1);
}

void check_text(const protocol::TaskRef& tasks) {
  check_length("a list of indices", tasks.indices, kLongestIndices);
}

void check_text(const protocol::SteerJob& request) { check_text(request.tasks); }
void check_text(const protocol::AwaitJob& request) { check_text(request.tasks); }

void check_text(const protocol::QueryQueue& query) {
  check_length("a job's name", query.filter.name);
  check_length("a user's name", query.filter.user);
  std::size_t bytes = 0;
  for (const protocol::TaskRef& tasks : query.filter.named) bytes += tasks.indices.size();
  if (bytes > kLongestIndices)
    throw Error("the tasks are named in over {}", describe_size(kLongestIndices));
}

void check_job(const protocol::JobOptions& options,
               const std::map<std::string, std::string>& details) {
  constexpr std::size_t kMostDetailBytes = 16 * kKiB;
  constexpr std::size_t kMostDetails = 64;
  constexpr std::size_t kMostDependencies = 10'000;
  constexpr unsigned kMostRetries = 1000;
  check_length("a job's name", options.name);
  check_length("a partition's name", options.queue);
  check_length("an array", options.array, kLongestIndices);
  if (options.retries > kMostRetries) throw Error("a job may have {} retries", kMostRetries);
  if (options.dependencies.size() > kMostDependencies)
    throw Error("a job may wait for {} others; make those an array", kMostDependencies);
  for (const protocol::Dependency& dependency : options.dependencies) check_text(dependency.of);
  std::size_t bytes = 0;
  for (const auto& [key, value] : details) bytes += key.size() + value.size();
  if (details.size() > kMostDetails || bytes > kMostDetailBytes) {
    throw Error("a job's paths and comments may take {} together; shorten them",
                describe_size(kMostDetailBytes));
  }
}

void check_text(const protocol::Submit& request) { check_job(request.options, request.details); }

void check_text(const protocol::AmendJob& request) {
  check_job({.name = request.name.value_or(""),
             .dependencies = request.dependencies.value_or(std::vector<protocol::Dependency>())},
            {});
}

void check_text(const protocol::SetParameter& request) {
  check_length("a path", request.path);
  check_length("a type", request.value_type);
  check_length("a value", request.value.value_or(""), kLongestValue);
}

void check_text(const protocol::DrainGpus& request) {
  for (const gang::GpuId& id : request.gpus) check_length("a GPU's UUID", id);
}

void check_text(const protocol::SetNodes& request) {
  if (request.labels.size() > kMostLabels) throw Error("a node has label0 to label3");
  for (const auto& [index, label] : request.labels) check_length("a label", label);
}

}  // namespace

RequestBounds::RequestBounds(std::size_t cpus)
    : most_parts_(std::clamp<std::size_t>(cpus, 128, 1024)),
      most_pes_(std::max<std::size_t>(4 * cpus, 1024)),
      most_listed_(2 * (kMaxId + 1) + cpus * cpus) {}

void RequestBounds::check(const protocol::ToDaemon& request) const {
  std::visit(
      [this](const auto& message) {
        if constexpr (requires { message.reason; }) check_length("a reason", message.reason);
        if constexpr (requires { check_text(message); }) check_text(message);
        if constexpr (requires { this->check_fields(message); }) this->check_fields(message);
      },
      request);
}

void RequestBounds::check(const gang::Request& request) const {
  if (request.parts.empty() || request.parts.size() > most_parts_) {
    throw Error("on this machine an application has from 1 to {} programs", most_parts_);
  }
  check_counts(request);
  check_labels(request);
  check_length("a partition's name", request.partition);
  if (request.gpus) check_length("a GPU's type", request.gpus->type);
  if (request.gpu_count() > kMaxId) throw Error("no machine has so many GPUs; lower --gpus");
  if (request.gpus && request.gpus->memory > kMostMemoryPerPe)
    throw Error("no GPU has so much memory; lower --gpu-mem");
  std::uint64_t listed = 0;
  for (const gang::Part& part : request.parts) {
    check_length("an architecture", part.architecture);
    listed += span_of_lists(part);
  }
  if (listed > most_listed_) {
    throw Error(
        "its lists of nodes and CPUs span {} numbers, and at most {} are allowed; name only what "
        "this machine has in -L, -E, -sl and -cc",
        listed, most_listed_);
  }
  check_pinned(request);
}

// Other PEs need a CPU each, so the machine bounds them. Pinned ones may share.
void RequestBounds::check_pinned(const gang::Request& request) const {
  std::uint64_t pes = 0;
  std::uint64_t cpus = 0;
  for (const gang::Part& part : request.parts) {
    if (part.pinned.empty()) continue;
    pes += std::max<std::size_t>(part.pes, part.pinned.size());
    if (pes > most_pes_) {
      throw Error("on this machine -cc lists may place at most {} PEs; lower -n, or shorten them",
                  most_pes_);
    }
    const std::size_t rounds = (part.pes + part.pinned.size() - 1) / part.pinned.size();
    for (const CpuSet& set : part.pinned) cpus += std::uint64_t{set.size()} * rounds;
  }
  if (cpus > most_listed_) {
    throw Error("-cc lists may give the PEs at most {} CPUs in all; give each fewer", most_listed_);
  }
}

void RequestBounds::check_fields(const protocol::Post& post) const {
  check(post.request);
  if (post.programs.size() > most_parts_) throw Error("there are more names than programs");
  for (const std::string& name : post.programs) check_length("a program", name, kLongestValue);
  for (const std::string* list : {&post.job_gpus.visible, &post.job_gpus.host_wide})
    check_length("a list of GPUs", *list, kLongestValue);
  if (post.task) check_length("a step's id", post.task->step);
  if (post.step) check_length("a step's name", post.step->name);
  if (post.listing) check_job(post.listing->options, post.listing->details);
  if ((post.oversubscribe || post.step) && post.request.pes() > most_pes_)
    throw Error("on this machine at most {} PEs may share CPUs; lower -n", most_pes_);
}

void RequestBounds::check_fields(const protocol::Started& news) const {
  if (news.pids.size() > most_pes_) throw Error("at most {} PEs may be named", most_pes_);
}

void RequestBounds::check_fields(const protocol::Submit& request) const {
  check_fields(request.post);
}

void RequestBounds::check_fields(const protocol::DryRun& request) const {
  check_fields(protocol::Post{.request = request.request, .oversubscribe = request.oversubscribe});
}

void RequestBounds::check_fields(const protocol::Reserve& request) const {
  check(request.request);
  check_length("a user's name", request.user);
  check_length("an account", request.account);
  check_length("a job's id", request.job);
}

}  // namespace psched::daemon
