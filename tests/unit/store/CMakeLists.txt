psched_unit_tests(store psched_store)
