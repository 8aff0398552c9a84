# A program that starts another in each of the ways that the cap has to follow.
find_package(Threads REQUIRED)
add_executable(start-by start-by.c)
target_link_libraries(start-by PRIVATE Threads::Threads)
set_target_properties(start-by PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/bin)
