# What is installed beside the program: the unit, completions, man pages, the manual, the
# Python package and the checks of `gpulot selftest`.

include(selftest.cmake)

# Made at install time, since `cmake --install --prefix` can change the path in it.
install(CODE "configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/gpulot.service.in\"
  \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/lib/systemd/system/gpulot.service\" @ONLY)")
install(FILES gpulot.slice DESTINATION lib/systemd/system)

# The build tree has these too, for the tests.
function(completion source installed)
  configure_file(completions/${source} ${CMAKE_BINARY_DIR}/share/${installed} COPYONLY)
  get_filename_component(directory share/${installed} DIRECTORY)
  install(FILES ${CMAKE_BINARY_DIR}/share/${installed} DESTINATION ${directory})
endfunction()

completion(gpulot.bash bash-completion/completions/gpulot)
completion(gpulot.zsh zsh/site-functions/_gpulot)
completion(gpulot.fish fish/vendor_completions.d/gpulot.fish)

find_program(SCDOC scdoc)
if(SCDOC AND NOT CMAKE_CROSSCOMPILING)
  set(pages ${CMAKE_BINARY_DIR}/share/man/man1)
  add_custom_command(OUTPUT man-pages.made DEPENDS gpulot man/build man/overview.scd VERBATIM
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/man/build $<TARGET_FILE:gpulot> ${pages}
    COMMAND ${CMAKE_COMMAND} -E touch man-pages.made)
  add_custom_target(man-pages ALL DEPENDS man-pages.made)
  install(DIRECTORY ${pages} DESTINATION share/man)
else()
  message(STATUS "No man pages: they need scdoc, and a program that runs here")
endif()

install(FILES ../README.md ../CHANGELOG.md ../CONTRIBUTING.md ../LICENSE
        DESTINATION share/doc/gpulot)
install(DIRECTORY ../docs ../examples DESTINATION share/doc/gpulot)
install(DIRECTORY ../python DESTINATION share/gpulot
        PATTERN __pycache__ EXCLUDE PATTERN ".*_cache" EXCLUDE)
