# For tests/bench/bench_fit.py.
add_executable(time_probes time_probes.cpp)
target_link_libraries(time_probes PRIVATE psched_probe psched_protocol)
