# FOLDER.c is a libFuzzer target for the folder of that name under src/. Ordinarily it is only
# compiled, to keep it in step with the code; tests/fuzz/run makes a build tree in which it is linked.
option(GPULOT_FUZZ "Link the fuzzers; needs clang" OFF)
foreach(folder commands config container daemon htcondor keeper machine pack mpi sbatch sweep ssh)
  if(GPULOT_FUZZ)
    add_executable(fuzz_${folder} ${folder}.c)
    target_link_libraries(fuzz_${folder} PRIVATE ${folder} -fsanitize=fuzzer)
    gpulot_sanitize(fuzz_${folder})
  else()
    add_library(fuzz_${folder} OBJECT ${folder}.c)
    target_link_libraries(fuzz_${folder} PRIVATE ${folder})
  endif()
endforeach()
target_sources(fuzz_daemon PRIVATE mutate.c)
