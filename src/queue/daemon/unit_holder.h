/* systemd ends a scope or a login session when its last process exits. `gpulot hold-unit` is a
 * process that only stays there. */
#pragma once

#define UNIT_HOLDER_COMMAND "hold-unit"
#define UNIT_HOLDER_NAME "gpulot-holder"

/* Writes one byte to the standard output. Returns once the standard input has ended, and all the
 * children of this process have exited. */
void unit_holder_serve(void);
