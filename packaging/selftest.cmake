# lib/gpulot/clients/ has the programs that use a GPU, and lib/gpulot/selftest/ the scripts of
# `gpulot selftest`, laid out as in the source so that they find each other. The build tree has both.
set(private ${CMAKE_BINARY_DIR}/${GPULOT_PRIVATE_DIR})
set(copies)

macro(copy_into_build source copy)
  get_filename_component(directory ${copy} DIRECTORY)
  add_custom_command(OUTPUT ${copy} DEPENDS ${source} ${ARGN} VERBATIM
    COMMAND ${CMAKE_COMMAND} -E make_directory ${directory}
    COMMAND ${CMAKE_COMMAND} -E copy ${source} ${copy})
  list(APPEND copies ${copy})
endmacro()

macro(private_program name folder)
  copy_into_build($<TARGET_FILE:${name}> ${private}/${folder}/${name} ${name})
  install(TARGETS ${name} RUNTIME DESTINATION ${GPULOT_PRIVATE_DIR}/${folder})
endmacro()

foreach(name gpu-client nvml-list cap-client driver-probe)
  # An older driver lacks some of the functions that they name.
  target_link_options(${name} PRIVATE LINKER:-z,lazy)
  private_program(${name} clients)
endforeach()
private_program(supervise selftest)

file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_SOURCE_DIR}
  ../tests/gpu/*.sh ../tests/gpu/*.py ../tests/gpu/runner/*)
list(APPEND files tests/gpu/run tests/cap-clients/static-runtime.c scripts/make-jobs
  examples/generated.sbatch)
foreach(file IN LISTS files)
  copy_into_build(${CMAKE_SOURCE_DIR}/${file} ${private}/selftest/${file})
  get_filename_component(directory ${GPULOT_PRIVATE_DIR}/selftest/${file} DIRECTORY)
  install(FILES ${CMAKE_SOURCE_DIR}/${file} DESTINATION ${directory})
endforeach()

add_custom_target(selftest-files ALL DEPENDS ${copies})
