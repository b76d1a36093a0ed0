/* Heat spreading over a square plate whose edges stay at their first temperatures: what both programs share. */

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define RATE 0.2f
/* The result file holds about this many rows and columns of the plate. */
#define SAMPLES 64

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

static void read_arguments(int count, char** arguments, int* size, int* steps) {
    if (count != 3 || (*size = atoi(arguments[1])) < 3 || *size > 32768 || (*steps = atoi(arguments[2])) < 1) {
        fprintf(stderr, "usage: %s SIZE STEPS, with a size from 3 to 32768\n", arguments[0]);
        exit(2);
    }
}

/* Synthetic: patches of 16 by 16 cells, from 20 to 120 degrees. */
static float* new_plate(int size) {
    float* plate = (float*)malloc(sizeof(float) * size * size);
    if (!plate) {
        perror("malloc");
        exit(1);
    }
    for (int row = 0; row < size; row++) {
        for (int column = 0; column < size; column++) {
            plate[row * size + column] = 20 + (row / 16 * 37 + column / 16 * 61) % 101;
        }
    }
    return plate;
}

static void write_result(const float* plate, int size) {
    FILE* file = fopen("result.txt", "w");
    /* An odd stride meets every place within a patch. */
    int stride = size / SAMPLES | 1;
    for (int row = 0; file && row < size; row += stride) {
        for (int column = 0; column < size; column += stride) {
            fprintf(file, "%.4f%c", plate[row * size + column], column + stride < size ? ' ' : '\n');
        }
    }
    if (!file || fclose(file)) {
        perror("result.txt");
        exit(1);
    }
}
