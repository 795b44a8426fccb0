# A user's project that knows only LTTng.
cmake_minimum_required(VERSION 3.22)
project(lttng_user LANGUAGES C)

find_package(LTTngUST 2.13 REQUIRED)
add_executable(hello hello.c)
target_link_libraries(hello PRIVATE LTTng::UST)
