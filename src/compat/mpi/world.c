#include "compat/mpi/world.h"

#include "base/text.h"

void mpi_world_abort(struct mpi_world *world, int64_t status, const char *pattern, ...)
{
    if (world->abort_text)
        return;
    world->abort_text = FORMAT_ARGUMENTS(pattern);
    world->abort_status = status > 0 && status <= UINT8_MAX ? (int)status : EXIT_FAILURE;
}
