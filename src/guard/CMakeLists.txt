gpulot_folder(guard util)
# The parts of cap/ that both sides need, compiled here with this program's flags.
target_sources(guard PRIVATE ../cap/count.c ../cap/environment.c)
target_link_libraries(guard PUBLIC ${CMAKE_DL_LIBS})
add_dependencies(guard gpulot-cap)
