#include "psched/launch/pmix/name_service.h"

#include <pmix.h>

#include <algorithm>
#include <list>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace psched::launch::pmix {
namespace {

using Infos = std::span<const pmix_info_t>;

const pmix_info_t* directive(Infos infos, std::string_view key) {
  const auto found =
      std::find_if(infos.begin(), infos.end(), [&](const auto& info) { return info.key == key; });
  return found == infos.end() ? nullptr : &*found;
}

std::vector<std::string> strings_of(char** keys) {
  std::vector<std::string> strings;
  for (; keys != nullptr && *keys != nullptr; ++keys) strings.emplace_back(*keys);
  return strings;
}

// libpmix makes all these calls on one thread.
class NameService {
 public:
  static NameService& instance() {
    static NameService service;
    return service;
  }

  void publish(const pmix_proc_t& publisher, Infos infos) {
    const pmix_info_t* lifetime = directive(infos, PMIX_PERSISTENCE);
    const bool once =
        lifetime != nullptr && lifetime->value.data.persist == PMIX_PERSIST_FIRST_READ;
    for (const pmix_info_t& info : infos) {
      const std::string key = info.key;
      if (key.starts_with("pmix.")) continue;
      unpublish(key);
      Entry& entry = entries_[key] = {{.proc = publisher}, once};
      key.copy(entry.data.key, PMIX_MAX_KEYLEN);
      PMIx_Value_xfer(&entry.data.value, &info.value);
    }
    waiting_.remove_if([this](const Lookup& lookup) { return answer(lookup); });
  }

  void unpublish(const std::string& key) {
    if (auto entry = entries_.extract(key)) PMIx_Value_destruct(&entry.mapped().data.value);
  }

  pmix_status_t look_up(char** keys, Infos infos, pmix_lookup_cbfunc_t done, void* context) {
    const Lookup lookup{strings_of(keys), done, context};
    if (answer(lookup)) return PMIX_SUCCESS;
    if (directive(infos, PMIX_WAIT) == nullptr) return PMIX_ERR_NOT_FOUND;
    waiting_.push_back(lookup);
    return PMIX_SUCCESS;
  }

 private:
  struct Entry {
    pmix_pdata_t data;
    bool until_read;
  };
  struct Lookup {
    std::vector<std::string> keys;
    pmix_lookup_cbfunc_t done;
    void* context;
  };

  // False if a key is missing.
  bool answer(const Lookup& lookup) {
    std::vector<pmix_pdata_t> found;
    for (const std::string& key : lookup.keys) {
      const auto entry = entries_.find(key);
      if (entry == entries_.end()) return false;
      found.push_back(entry->second.data);
    }
    lookup.done(PMIX_SUCCESS, found.data(), found.size(), lookup.context);
    for (const std::string& key : lookup.keys) {
      if (entries_.contains(key) && entries_[key].until_read) unpublish(key);
    }
    return true;
  }

  std::map<std::string, Entry> entries_;
  std::list<Lookup> waiting_;
};

}  // namespace

void offer_name_service(pmix_server_module_t& module) {
  module.publish = [](const pmix_proc_t* publisher, const pmix_info_t* infos, std::size_t count,
                      pmix_op_cbfunc_t done, void* context) {
    NameService::instance().publish(*publisher, {infos, count});
    done(PMIX_SUCCESS, context);
    return PMIX_SUCCESS;
  };
  module.lookup = [](const pmix_proc_t*, char** keys, const pmix_info_t* infos, std::size_t count,
                     pmix_lookup_cbfunc_t done, void* context) {
    return NameService::instance().look_up(keys, {infos, count}, done, context);
  };
  module.unpublish = [](const pmix_proc_t*, char** keys, const pmix_info_t*, std::size_t,
                        pmix_op_cbfunc_t done, void* context) {
    for (const std::string& key : strings_of(keys)) NameService::instance().unpublish(key);
    done(PMIX_SUCCESS, context);
    return PMIX_SUCCESS;
  };
}

}  // namespace psched::launch::pmix
