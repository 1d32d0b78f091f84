#include "gang/api/gpus.h"

#include "config/spelling.h"
#include "config/text.h"

namespace psched::gang {

std::string describe(const GpuRequest& request) {
  std::string gpus = counted(request.count, "GPU");
  if (request.memory > 0) {
    gpus = fmt::format("{} of {}", describe_size(request.memory),
                       request.count == 1 ? "a GPU" : "each of " + gpus);
  }
  return request.type.empty() ? gpus : fmt::format("{} of type {}", gpus, excerpt(request.type));
}

bool is_of_type(std::string_view name, std::string_view type) {
  const auto bare = [](std::string_view text) {
    std::string letters = lowered(text);
    std::erase_if(letters, [](char each) { return each == ' ' || each == '-' || each == '_'; });
    return letters;
  };
  return bare(name).find(bare(type)) != std::string::npos;
}

}  // namespace psched::gang
