find_package(nlohmann_json 3.10 REQUIRED)

psched_library(psched_protocol USES psched_gang psched_kernel nlohmann_json::nlohmann_json)
# A program links only the files that it calls: aprun never reads the status file.
set_target_properties(psched_protocol PROPERTIES UNITY_BUILD OFF)
