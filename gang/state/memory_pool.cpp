#include "gang/state/memory_pool.h"

#include <algorithm>

namespace psched::gang {

std::vector<MemoryPool> MemoryPool::all(const State& state) {
  std::vector<MemoryPool> pools;
  for (const auto& [name, pool] : state.pools().limiting_memory()) pools.emplace_back(state, pool);
  pools.emplace_back(state, nullptr);
  return pools;
}

std::vector<MemoryPool> MemoryPool::of(const State& state, const Application& app) {
  std::vector<MemoryPool> pools;
  for (const auto& pool : app.pools) {
    if (pool->limit_on(Resource::memory) != nullptr) pools.emplace_back(state, pool.get());
  }
  pools.emplace_back(state, nullptr);
  return pools;
}

bool MemoryPool::contains(const Application& app) const {
  return pool_ == nullptr || std::ranges::count(app.pools, pool_, &std::shared_ptr<Pool>::get) > 0;
}

Bytes MemoryPool::limit() const {
  return pool_ != nullptr ? pool_->limit_on(Resource::memory)->most : state_->memory().limit();
}

Bytes MemoryPool::used() const {
  return pool_ != nullptr ? pool_->used[Resource::memory] : state_->memory().used();
}

Bytes MemoryPool::attainable(Bytes wanted) const {
  if (wanted <= free()) return wanted;
  Bytes leaving = 0;
  for (const Application* app : state_->launched()) {
    if (!contains(*app) || !app->is_at_work() || app->posting.reservation) continue;
    leaving += pool_ != nullptr ? app->counted[Resource::memory] : total_of(app->charge);
    if (limit() + leaving >= used() + wanted) return wanted;
  }
  // Some small application may be at work for ever.
  return std::max(free(), less(limit() + leaving, used() + step()));
}

Bytes free_memory_for(const State& state, const Application& app) {
  return std::ranges::min(MemoryPool::of(state, app), {}, &MemoryPool::free).free();
}

}  // namespace psched::gang
