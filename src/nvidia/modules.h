/* The driver's kernel modules that are loaded on first use. */
#pragma once

/* Loads nvidia-uvm and nvidia-modeset if their nodes in `directory` do not work yet. Call it before
 * entering a kernel fence: NVIDIA's libraries load them with a setuid program, which cannot work
 * inside one. Failures are ignored. */
void nvidia_load_modules(const char *directory);
