/* The heat stencil on the CPU: serial, or on several threads if built with OpenMP. */

#include "heat.h"

#ifdef _OPENMP
#include <omp.h>
#endif

static void step(const float* restrict old, float* restrict next, int size) {
#pragma omp parallel for
    for (int row = 1; row < size - 1; row++) {
        for (int at = row * size + 1; at < (row + 1) * size - 1; at++) {
            next[at] = old[at] + RATE * (old[at - size] + old[at + size] + old[at - 1] + old[at + 1] - 4 * old[at]);
        }
    }
}

int main(int count, char** arguments) {
    int size, steps;
    read_arguments(count, arguments, &size, &steps);
    float* plates[2] = {new_plate(size), new_plate(size)};
#ifdef _OPENMP
    printf("Number of threads: %d\n", omp_get_max_threads());
#endif

    double start = seconds();
    for (int done = 0; done < steps; done++) {
        step(plates[done % 2], plates[1 - done % 2], size);
    }
    printf("Total time: %.6f seconds\n", seconds() - start);
    write_result(plates[steps % 2], size);
}
