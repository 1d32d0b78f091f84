psched_unit_tests(gang psched_balancer)
set_target_properties(gang_test PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(gang_test PRIVATE .)
