gpulot_folder(container keeper dependency::jansson)

# The wrapper is a link to the program, which looks at the name that it was given.
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/${GPULOT_PRIVATE_DIR})
file(CREATE_LINK ../../gpulot ${CMAKE_BINARY_DIR}/${GPULOT_PRIVATE_DIR}/gpulot-container SYMBOLIC)
file(CREATE_LINK ../../bin/gpulot ${CMAKE_CURRENT_BINARY_DIR}/gpulot-container SYMBOLIC)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gpulot-container DESTINATION ${GPULOT_PRIVATE_DIR})
