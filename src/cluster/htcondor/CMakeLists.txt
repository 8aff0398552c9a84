gpulot_folder(htcondor keeper)

# USER_JOB_WRAPPER takes no arguments, so `gpulot condor wrap` has a name of its own.
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/${GPULOT_PRIVATE_DIR})
file(CREATE_LINK ../../gpulot ${CMAKE_BINARY_DIR}/${GPULOT_PRIVATE_DIR}/gpulot-condor-wrap SYMBOLIC)
file(CREATE_LINK ../../bin/gpulot ${CMAKE_CURRENT_BINARY_DIR}/gpulot-condor-wrap SYMBOLIC)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gpulot-condor-wrap DESTINATION ${GPULOT_PRIVATE_DIR})
