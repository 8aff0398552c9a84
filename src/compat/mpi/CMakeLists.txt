gpulot_folder(mpi script ${CMAKE_DL_LIBS})
