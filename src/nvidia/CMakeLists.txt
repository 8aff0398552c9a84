gpulot_folder(nvidia base ${CMAKE_DL_LIBS})
