/* The bare loop that links.py sets beside send_recv: ping_pong BYTES BOTH_WAYS, on two
 * ranks, prints the median seconds of an exchange. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { BLOCKS = 31, HUGE_PAGE_BYTES = 2 << 20 };

/* On huge pages, as ksweep's large buffers are. */
static char *make_buffer(int bytes)
{
    char *buffer = aligned_alloc(HUGE_PAGE_BYTES, bytes);
    if (bytes > HUGE_PAGE_BYTES)
        madvise(buffer, bytes, MADV_HUGEPAGE);
    return memset(buffer, 1, bytes);
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm all = MPI_COMM_WORLD;
    int rank = 0, bytes = atoi(argv[1]), both_ways = atoi(argv[2]);
    MPI_Comm_rank(all, &rank);
    int peer = 1 - rank, calls = 1 + 20000000 / (bytes + 5000);
    char *out = make_buffer(bytes), *in = make_buffer(bytes);
    double times_s[BLOCKS];
    for (int block = 0; block < BLOCKS; block++) {
        MPI_Barrier(all);
        double start_s = MPI_Wtime();
        for (int call = 0; call < calls; call++) {
            if (both_ways) {
                MPI_Sendrecv(out, bytes, MPI_BYTE, peer, 0, in, bytes, MPI_BYTE, peer, 0, all,
                             MPI_STATUS_IGNORE);
                continue;
            }
            if (rank == 0)
                MPI_Send(out, bytes, MPI_BYTE, peer, 0, all);
            MPI_Recv(in, bytes, MPI_BYTE, peer, 0, all, MPI_STATUS_IGNORE);
            if (rank == 1)
                MPI_Send(out, bytes, MPI_BYTE, peer, 0, all);
        }
        times_s[block] = (MPI_Wtime() - start_s) / calls;
    }
    qsort(times_s, BLOCKS, sizeof *times_s, ascending);
    if (rank == 0)
        printf("%g\n", times_s[BLOCKS / 2]);
    free(out);
    free(in);
    return MPI_Finalize();
}
