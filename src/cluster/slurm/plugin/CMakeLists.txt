# Slurm loads only a plugin that was built with the headers of its own release.
find_path(SLURM_INCLUDE slurm/spank.h DOC "The directory that has Slurm's slurm/spank.h")
if(NOT SLURM_INCLUDE)
  message(STATUS "No SPANK plugin: slurm/spank.h is missing (libslurm-dev, or slurm-devel)")
  return()
endif()

# It is loaded into Slurm's programs, so it has its own copy of what it uses: with no sanitizer,
# and with no name exported that Slurm has too.
file(GLOB shared CONFIGURE_DEPENDS ${SOURCE}/base/*.c ${SOURCE}/node/fence/*.c
  ${SOURCE}/nvidia/devices.c ${SOURCE}/nvidia/modules.c)
add_library(spank-parts STATIC ${shared} ${SOURCE}/core/job/units.c ${SOURCE}/cluster/slurm/config/plugin_options.c
  ${SOURCE}/cluster/slurm/config/plugin_program.c ${SOURCE}/cluster/slurm/step/messages.c)
target_compile_options(spank-parts PRIVATE -fvisibility=hidden -ffunction-sections)

add_library(spank_gpulot MODULE plugin.c option.c)
target_include_directories(spank_gpulot SYSTEM PRIVATE ${SLURM_INCLUDE})
target_link_libraries(spank_gpulot PRIVATE spank-parts ${CMAKE_DL_LIBS})
target_link_options(spank_gpulot PRIVATE LINKER:--gc-sections LINKER:-Bsymbolic)
set(directory ${CMAKE_BINARY_DIR}/${GPULOT_PRIVATE_DIR})
set_target_properties(spank_gpulot PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${directory})
# The plugin runs PREFIX/bin/gpulot, so the build tree has one too.
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
file(CREATE_LINK ../gpulot ${CMAKE_BINARY_DIR}/bin/gpulot SYMBOLIC)
configure_file(cli_filter.lua ${directory}/cli_filter.lua COPYONLY)
install(TARGETS spank_gpulot LIBRARY DESTINATION ${GPULOT_PRIVATE_DIR})
install(FILES cli_filter.lua DESTINATION ${GPULOT_PRIVATE_DIR})
