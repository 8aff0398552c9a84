gpulot_folder(fence base ${CMAKE_DL_LIBS})
