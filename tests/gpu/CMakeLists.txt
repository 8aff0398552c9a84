add_library(time_limit STATIC time_limit.c)
target_include_directories(time_limit PUBLIC .)
target_link_libraries(time_limit PUBLIC base)

add_executable(supervise supervise.c)
target_link_libraries(supervise PRIVATE time_limit)
set_target_properties(supervise PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/bin)
