# It loads the driver with dlopen, so it needs only libc.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(driver-probe ${sources})
target_link_libraries(driver-probe PRIVATE fence time_limit ${CMAKE_DL_LIBS})
set_target_properties(driver-probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/bin)
