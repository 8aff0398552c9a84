gpulot_folder(report client dependency::jansson)

# The page's style and script, as lists of bytes for html.c to include.
foreach(asset page.css page.js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${asset})
  file(READ ${asset} digits HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}")
  file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/${asset}.inc CONTENT "${bytes}\n")
endforeach()
target_include_directories(report PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
