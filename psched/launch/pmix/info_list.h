// An array of pmix_info_t that owns its values.
#pragma once

#include <pmix.h>
#include <pmix_server.h>

#include <cstdint>
#include <string>
#include <vector>

#include "config/error.h"

namespace psched::launch::pmix {

inline void check(pmix_status_t status, const char* tried) {
  if (status != PMIX_SUCCESS && status != PMIX_OPERATION_SUCCEEDED) {
    throw Error("cannot {}: {}", tried, PMIx_Error_string(status));
  }
}

class InfoList {
 public:
  InfoList() = default;
  InfoList(const InfoList&) = delete;
  InfoList& operator=(const InfoList&) = delete;
  ~InfoList() {
    for (pmix_info_t& info : infos_) PMIx_Value_destruct(&info.value);
  }

  // Copies the value.
  void add(const char* key, const void* value, pmix_data_type_t type) {
    check(PMIx_Info_load(&infos_.emplace_back(), key, value, type), "describe the application");
  }
  void add(const char* key, const std::string& text) { add(key, text.c_str(), PMIX_STRING); }
  void add(const char* key, std::uint32_t number) { add(key, &number, PMIX_UINT32); }
  void add(const char* key, std::uint16_t number) { add(key, &number, PMIX_UINT16); }
  void add(const char* key, InfoList& inner) {
    const pmix_data_array_t array{PMIX_INFO, inner.size(), inner.data()};
    add(key, &array, PMIX_DATA_ARRAY);
  }

  pmix_info_t* data() { return infos_.data(); }
  std::size_t size() const { return infos_.size(); }

 private:
  std::vector<pmix_info_t> infos_;
};

}  // namespace psched::launch::pmix
