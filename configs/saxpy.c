/* An example of a benchmark of your own: y += a * x, timed, and then checked. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { TRIALS = 20, ELEMENTS_A_TRIAL = 20000000 };

static double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

__attribute__((noinline)) void saxpy(long size, float a, const float *x, float *y) {
    for (long i = 0; i < size; i++) y[i] += a * x[i];
}

int main(int argc, char **argv) {
    long size = argc == 2 ? atol(argv[1]) : 0;
    if (size < 1000) {
        fprintf(stderr, "usage: saxpy SIZE (1000 or more)\n");
        return 2;
    }
    float *x = malloc(size * sizeof *x), *y = calloc(size, sizeof *y);
    if (!x || !y) {
        fprintf(stderr, "out of memory\n");
        return 1;
    }
    for (long i = 0; i < size; i++) x[i] = i % 7;

    long repeats = ELEMENTS_A_TRIAL / size + 1;
    for (int trial = 0; trial < TRIALS; trial++) {
        double start = milliseconds();
        for (long repeat = 0; repeat < repeats; repeat++) saxpy(size, 2, x, y);
        printf("took %.6g ms\n", (milliseconds() - start) / repeats);
    }

    long wrong = 0;
    for (long i = 0; i < size; i++) wrong += y[i] != 2.0f * TRIALS * repeats * x[i];
    printf("%ld wrong values\n", wrong);
    return 0;
}
