psched_unit_tests(jobs psched_jobs)
