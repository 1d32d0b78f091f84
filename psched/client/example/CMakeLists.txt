# A project of its own, built against an installed psched.
cmake_minimum_required(VERSION 3.16)
project(clear_node LANGUAGES CXX)

find_package(psched 0.1 REQUIRED)
add_executable(clear_node clear_node.cpp)
target_link_libraries(clear_node PRIVATE psched::client)
