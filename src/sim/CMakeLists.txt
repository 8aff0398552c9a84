# What `gpulot simulate` itself runs.
add_library(sim STATIC layout.c session.c tree.c wiring.c)
target_link_libraries(sim PUBLIC job)
gpulot_sanitize(sim)

find_package(Threads REQUIRED)

# simulated_driver(NAME PREFIX SOURCES...): libNAME.so.1, exporting the functions with that prefix.
function(simulated_driver name prefix)
  set(exports ${CMAKE_CURRENT_BINARY_DIR}/${name}.map)
  file(GENERATE OUTPUT ${exports} CONTENT "{ global: ${prefix}[A-Z]*; local: *; };\n")
  add_library(sim_${name} SHARED hardware.c ${ARGN})
  target_link_libraries(sim_${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  # As in the real driver, calls between its own functions pass no preloaded library.
  target_link_options(sim_${name} PRIVATE
    LINKER:--version-script=${exports},-Bsymbolic,-z,nodelete,-z,defs)
  set_target_properties(sim_${name} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.1
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/${GPULOT_PRIVATE_DIR}/sim)
  install(TARGETS sim_${name} LIBRARY DESTINATION ${GPULOT_PRIVATE_DIR}/sim)
endfunction()

file(GLOB cuda_sources CONFIGURE_DEPENDS cuda/*.c)
simulated_driver(cuda cu ${cuda_sources})
file(GLOB nvml_sources CONFIGURE_DEPENDS nvml/*.c)
simulated_driver(nvidia-ml nvml ${nvml_sources})

# Each simulated machine copies this, so it is kept small: no sanitizer's runtime.
add_executable(sim_mps mps/main.c mps/daemon.c ../util/error.c ../util/file.c ../util/memory.c
  ../util/text.c)
target_link_libraries(sim_mps PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(sim_mps PROPERTIES OUTPUT_NAME nvidia-cuda-mps-control
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/${GPULOT_PRIVATE_DIR}/sim)
install(TARGETS sim_mps RUNTIME DESTINATION ${GPULOT_PRIVATE_DIR}/sim)
