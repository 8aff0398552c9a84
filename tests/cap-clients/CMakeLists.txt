# Clients that reach the driver in every way that the cap must cover, and programs that it must
# leave alone. With no run path, they load the simulated driver or the real one.
find_package(Threads REQUIRED)

function(cap_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES
    SKIP_BUILD_RPATH ON RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/bin)
endfunction()

function(cap_preload name)
  add_library(${name} MODULE ${name}.c)
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/bin)
endfunction()

cap_program(cap-client cap-client.c kinds.c route.c)
target_link_libraries(cap-client PRIVATE sim_cuda)
cap_program(cap-time cap-time.c)
target_link_libraries(cap-time PRIVATE sim_cuda)
cap_program(look-up look-up.c)
cap_preload(interposer)
