// Eigenfaces with a thread to each value, and one-sided Jacobi rotations with a block to each pair of rows.
#include "faces/common.cuh"

constexpr double SMALL = 1e-9;

template <class T>
__device__ double dot(const T* a, const T* b, int count) {
    double sum = 0;
    for (int i = 0; i < count; i++) sum += double(a[i]) * b[i];
    return sum;
}

extern "C" __global__ void centre(Index count, const unsigned char* train, const unsigned char* test, float* faces) {
    for_each_element(count, [&](Index pixel) {
        float sum = 0;
        for (Index face = 0; face < TRAIN; face++) sum += train[face * PIXELS + pixel];
        for (Index face = 0; face < TRAIN + TEST; face++) {
            const unsigned char* from = face < TRAIN ? train + face * PIXELS : test + (face - TRAIN) * PIXELS;
            faces[face * PIXELS + pixel] = from[pixel] - sum / TRAIN;
        }
    });
}

extern "C" __global__ void find_gram(Index count, const float* faces, double* gram) {
    for_each_element(count, [&](Index at) {
        const Index row = at / TRAIN, column = at % TRAIN;
        if (column > row) return;
        gram[at] = gram[column * TRAIN + row] = dot(faces + row * PIXELS, faces + column * PIXELS, PIXELS);
    });
}

extern "C" __global__ void find_trace(Index count, const double* gram, double* trace) {
    for_each_element(count, [&](Index) {
        double sum = 0;
        for (Index row = 0; row < TRAIN; row++) sum += gram[row * (TRAIN + 1)];
        *trace = sum;
    });
}

// Neighbours swap as they rotate, so that in TRAIN rounds every row meets every other.
extern "C" __global__ void rotate(double* gram, const double* trace, unsigned* rotated, int first) {
    const Index row = 2 * blockIdx.x + first;
    if (row + 1 >= TRAIN) return;
    double *a = gram + row * TRAIN, *b = a + TRAIN, aa = 0, bb = 0, ab = 0, tangent = 0;
    for (int i = threadIdx.x; i < TRAIN; i += THREADS) aa += a[i] * a[i], bb += b[i] * b[i], ab += a[i] * b[i];
    aa = block_sum(aa, 0), bb = block_sum(bb, 1), ab = block_sum(ab, 0);
    if (fabs(ab) > SMALL * sqrt(aa * bb) && sqrt(fmin(aa, bb)) > SMALL * *trace) {
        const double ratio = (bb - aa) / (2 * ab);
        tangent = copysign(1.0, ratio) / (fabs(ratio) + sqrt(1 + ratio * ratio));
        *rotated = 1;
    }
    const double cosine = rsqrt(1 + tangent * tangent);
    for (int i = threadIdx.x; i < TRAIN; i += THREADS) {
        const double x = a[i], y = b[i];
        b[i] = cosine * (x - tangent * y), a[i] = cosine * (y + tangent * x);
    }
}

extern "C" __global__ void find_lengths(Index count, const double* gram, double* lengths) {
    for_each_element(count,
                     [&](Index row) { lengths[row] = sqrt(dot(gram + row * TRAIN, gram + row * TRAIN, TRAIN)); });
}

// Each row is now an eigenvector times its eigenvalue.
extern "C" __global__ void choose_largest(Index count, const double* gram, const double* lengths, float* weights,
                                          float* variances) {
    for_each_element(count, [&](Index row) {
        const double own = lengths[row];
        double largest = 0;
        int rank = 0;
        for (int other = 0; other < TRAIN; other++) {
            rank += lengths[other] > own || (lengths[other] == own && other < row);
            largest = fmax(largest, lengths[other]);
        }
        if (rank >= COMPONENTS) return;
        variances[rank] = own / (TRAIN - 1);
        const double scale = normaliser(own, largest) / fmax(own, SMALL);
        for (int i = 0; i < TRAIN; i++) weights[rank * TRAIN + i] = scale * gram[row * TRAIN + i];
    });
}

extern "C" __global__ void find_eigenfaces(Index count, const float* weights, const float* faces, float* eigenfaces) {
    for_each_element(count, [&](Index at) {
        float sum = 0;
        for (Index face = 0; face < TRAIN; face++)
            sum += weights[at / PIXELS * TRAIN + face] * faces[face * PIXELS + at % PIXELS];
        eigenfaces[at] = sum;
    });
}

extern "C" __global__ void project(Index count, const float* faces, const float* eigenfaces, float* places) {
    for_each_element(count, [&](Index at) {
        places[at] = dot(faces + at / COMPONENTS * PIXELS, eigenfaces + at % COMPONENTS * PIXELS, PIXELS);
    });
}

extern "C" __global__ void find_nearest(Index count, const float* places, const int* people, int* labels) {
    for_each_element(count, [&](Index test) {
        float least = 0;
        for (int known = 0; known < TRAIN; known++) {
            const float own = distance(places, test, known);
            if (known == 0 || own < least) least = own, labels[test] = people[known];
        }
    });
}
