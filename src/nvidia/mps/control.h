/* NVIDIA's nvidia-cuda-mps-control: finding it, and giving its daemon commands. */
#pragma once

#include "base/error.h"
#include "base/text.h"

#define MPS_CONTROL "nvidia-cuda-mps-control"
#define MPS_SERVER "nvidia-cuda-mps-server"
#define MPS_PIPE_VARIABLE "CUDA_MPS_PIPE_DIRECTORY"
#define MPS_LOG_VARIABLE "CUDA_MPS_LOG_DIRECTORY"

enum {
    MPS_MOST_CLIENTS = 48 /* contexts on one GPU, from Volta on */
};

/* Whether MPS is installed: the path of its control program, on the PATH of `env`. If that or the
 * server is missing, NULL, and `err` says how to get it. Starts nothing. */
char *mps_probe(const struct strings *env, struct error *err);
/* The control daemon looks for its server on PATH, and Debian has that in /usr/sbin, where users'
 * PATH does not lead. This puts the server's directory first. */
void mps_add_server_to_path(struct strings *env);

/* What the daemon that `env` names answers, or NULL if it fails or takes more than a few seconds.
 */
char *mps_command(const struct strings *env, const char *pattern, ...) PRINTF(2, 3);
/* Adds the process ids in the answer to such a command as get_server_list. */
void mps_read_pids(const char *answer, struct strings *pids);
/* Whether any server of the control daemon that `env` names has a client. */
bool mps_has_clients(const struct strings *env);
