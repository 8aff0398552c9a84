gpulot_folder(watchdog machine)
# The parts of cap/ that both sides need, compiled here with this program's flags.
target_sources(watchdog PRIVATE ${SOURCE}/cap/count.c ${SOURCE}/cap/environment.c ${SOURCE}/cap/visible.c)
target_link_libraries(watchdog PUBLIC ${CMAKE_DL_LIBS})
add_dependencies(watchdog gpulot-cap)
