gpulot_folder(base ${CMAKE_DL_LIBS})
