gpulot_dependency(ncursesw curses.h libncurses-dev)
gpulot_folder(top client dependency::ncursesw)

# Most distributions split the terminfo reader off, under one of two names.
find_library(tinfo_LIBRARY NAMES libtinfow.a libtinfo.a tinfow tinfo)
if(tinfo_LIBRARY)
  target_link_libraries(top PUBLIC ${tinfo_LIBRARY})
endif()
target_link_libraries(top PUBLIC ${CMAKE_DL_LIBS})
