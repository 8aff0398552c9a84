# Uses the template that comes with batchtools.
library(batchtools)

registry <- makeRegistry("registry", conf.file = NA)
registry$cluster.functions <- makeClusterFunctionsSlurm("slurm-simple", scheduler.latency = 0)
resources <- list(walltime = 600, memory = 512, ncpus = 1)

batchMap(function(x) {
  if (x == 3) Sys.sleep(600)
  x * as.integer(system("gpu-client total", intern = TRUE))
}, x = 1:3)

submitJobs(1:2, resources = resources)
stopifnot(waitForJobs(1:2, sleep = 0.5), unlist(reduceResultsList(1:2)) == c(2048, 4096))

submitJobs(3, resources = resources)
stopifnot(findOnSystem()$job.id == 3, killJobs(3)$killed)
