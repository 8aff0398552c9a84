# mpi.bats compiles these programs itself, once with each library. This target only tells the
# linters how.
add_library(mpi_clients OBJECT EXCLUDE_FROM_ALL layout.c pmi2.c world.c)
target_include_directories(mpi_clients SYSTEM PRIVATE /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}/mpich)
set_source_files_properties(layout.c PROPERTIES COMPILE_OPTIONS "-include;compat/mpi/pmix.h")
