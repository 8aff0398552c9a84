/* Frameworks that take a share of whatever card they see, and so would fill an automatic lot. */
#pragma once

#include "core/job/spec.h"

/* Has JAX and TensorFlow take memory as they need it, unless `env` tells them otherwise. */
void frameworks_allocate_on_demand(struct strings *env);
/* vLLM has no such variable. Whether the job seems to run it with none of its own limits. */
bool runs_unbounded_vllm(const struct job_spec *spec);
