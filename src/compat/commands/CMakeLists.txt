gpulot_folder(commands client mpi)

# Each of Slurm's commands is a link to the program, which looks at the name that it was given.
function(link_commands folder)
  set(directory ${GPULOT_PRIVATE_DIR}/${folder})
  file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/${directory} ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  foreach(name IN LISTS ARGN)
    file(CREATE_LINK ../../../gpulot ${CMAKE_BINARY_DIR}/${directory}/${name} SYMBOLIC)
    file(CREATE_LINK ../../../bin/gpulot ${CMAKE_CURRENT_BINARY_DIR}/${folder}/${name} SYMBOLIC)
  endforeach()
  install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder} DESTINATION ${GPULOT_PRIVATE_DIR})
endfunction()

# A job's PATH has a folder of its own, so that a job which it submits can be rid of that entry and
# keep the user's.
foreach(folder job-bin slurm-bin)
  link_commands(${folder} sacct sacctmgr salloc sbatch scancel scontrol seff sinfo squeue srun)
endforeach()
