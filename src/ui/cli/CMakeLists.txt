gpulot_dependency(jansson jansson.h libjansson-dev)
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(gpulot ${sources})
target_link_libraries(gpulot PRIVATE client container daemon htcondor doctor pack report sim ssh commands step sweep top dependency::jansson)
target_compile_definitions(gpulot PRIVATE GPULOT_VERSION="${PROJECT_VERSION}")
set_target_properties(gpulot PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
gpulot_sanitize(gpulot)
install(TARGETS gpulot RUNTIME DESTINATION bin)

# The parser of options alone, for the unit tests.
add_library(cli STATIC EXCLUDE_FROM_ALL command.c)
target_link_libraries(cli PUBLIC base)
gpulot_sanitize(cli)
