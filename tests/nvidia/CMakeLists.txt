add_executable(driver-lookups driver-lookups.c)
target_link_libraries(driver-lookups PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(driver-lookups PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/bin)
