cmake_minimum_required(VERSION 3.16)
project(gpulot VERSION 0.1.0 LANGUAGES C)

option(GPULOT_TESTS "Build the tests" OFF)
option(GPULOT_WERROR "Treat warnings as errors" OFF)
option(GPULOT_SANITIZE "Build with ASan and UBSan" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
set(SOURCE ${CMAKE_SOURCE_DIR}/src)
include_directories(${SOURCE})
add_compile_options(
  -Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla -Wpointer-arith -Wstrict-prototypes
  -Wmissing-prototypes -Wimplicit-fallthrough -Wno-missing-field-initializers)
if(GPULOT_WERROR)
  add_compile_options(-Werror)
endif()

include(cmake/targets.cmake)

# Where scripts/setup unpacks libraries for those who cannot install them.
list(APPEND CMAKE_PREFIX_PATH ${CMAKE_SOURCE_DIR}/build/packages/usr)

# Each folder of src/ declares itself and the folders that it may use.
file(GLOB_RECURSE folders CONFIGURE_DEPENDS src/CMakeLists.txt)
# These have programs that are installed, for `gpulot simulate` and `gpulot selftest`.
foreach(name clients conformance gpu)
  list(APPEND folders ${CMAKE_SOURCE_DIR}/tests/${name}/CMakeLists.txt)
endforeach()
if(GPULOT_TESTS)
  enable_testing()
  file(GLOB test_folders CONFIGURE_DEPENDS tests/*/CMakeLists.txt bench/CMakeLists.txt)
  list(APPEND folders ${test_folders})
  list(REMOVE_DUPLICATES folders)
endif()
foreach(list_file IN LISTS folders)
  get_filename_component(folder ${list_file} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
if(NOT GPULOT_TESTS)
  add_subdirectory(tests/cap-clients EXCLUDE_FROM_ALL) # only cap-client is installed
endif()

add_subdirectory(packaging)
