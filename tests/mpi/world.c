/* Usage: world [abort|exit|spawn]
 * Each task prints its rank, the world's size, and the sum of all ranks. With an argument, the last
 * task first does that instead, while the others wait for it. */

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    int rank, size, sum;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const char *action = argc > 1 && rank == size - 1 ? argv[1] : "";
    if (strcmp(action, "abort") == 0)
        MPI_Abort(MPI_COMM_WORLD, 7);
    if (strcmp(action, "exit") == 0)
        _Exit(3);
    if (strcmp(action, "spawn") == 0)
        MPI_Comm_spawn("true", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &(MPI_Comm){0},
                       MPI_ERRCODES_IGNORE);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("%d/%d:%d\n", rank, size, sum);
    return MPI_Finalize();
}
