psched_unit_tests(migrate psched_balancer)
target_include_directories(migrate_test PRIVATE ../gang)
