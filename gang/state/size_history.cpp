#include "gang/state/size_history.h"

#include <algorithm>
#include <functional>

namespace psched::gang {

void SizeHistory::note(Apid apid, const Size& size) {
  constexpr std::size_t kRemembered = 8;
  constexpr int kEnoughToDropOne = 3;
  std::erase_if(latest_, [&](const auto& each) { return each.first == apid; });
  if (latest_.size() == kRemembered) latest_.erase(latest_.begin());
  latest_.emplace_back(apid, size);

  std::vector<Size> sizes(latest_.size());
  std::ranges::transform(latest_, sizes.begin(), &std::pair<Apid, Size>::second);
  std::ranges::sort(sizes, std::greater(), &Size::peak);
  usual_ = sizes[std::ranges::count_if(sizes, &Size::ended) < kEnoughToDropOne ? 0 : 1];
}

}  // namespace psched::gang
