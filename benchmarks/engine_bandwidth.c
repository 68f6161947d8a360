/* The fastest that THREADS threads can read BYTES over and over, in bytes a second.
 * Usage: engine_bandwidth BYTES THREADS. Like the kernel, it uses huge pages and prefetches. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20, LINE = 64, AHEAD = 4096, PASSES = 10, TRIES = 5 };

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    const long bytes = atol(argv[1]), threads = atol(argv[2]);
    const long size = (bytes / HUGE_PAGE + 2) * HUGE_PAGE;
    char *data = aligned_alloc(HUGE_PAGE, size);
    if (!data) return 1;
    madvise(data, size, MADV_HUGEPAGE);
    memset(data, 1, size);
    double best = 0;
    for (int try = 0; try < TRIES; try++)
        for (long streams = 1; streams <= 8; streams *= 2) {
            const long length = bytes / threads / streams / LINE * LINE;
            const double start = omp_get_wtime();
#pragma omp parallel num_threads(threads)
            for (int pass = 0; pass < PASSES; pass++) {
                const char *own = data + omp_get_thread_num() * streams * length;
                for (long i = 0; i < length; i += LINE)
                    for (long stream = 0; stream < streams; stream++) {
                        __builtin_prefetch(own + stream * length + i + AHEAD, 0, 2);
                        (void)*(volatile const char *)(own + stream * length + i);
                    }
            }
            const double rate = PASSES * bytes / (omp_get_wtime() - start);
            if (rate > best) best = rate;
        }
    printf("%.0f\n", best);
}
