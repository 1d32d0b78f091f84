psched_unit_tests(daemon psched_daemon)
file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
target_sources(daemon_test PRIVATE ${sources})
