// The simple version: a thread to a melody and a shift, and for DTW the whole matrix in global memory.
#include "humming/search.cuh"

__device__ float mean(Contour melody, int first, int count) {
    float sum = 0;
    for (int j = first; j < first + count; j++) sum += melody.frames[min(j, melody.length - 1)];
    return sum / count;
}

// The threads' matrices are interleaved, so that neighbours touch neighbouring addresses.
extern "C" __global__ void dtw(Index pairs, Contours melodies, Contours queries, int first, float* matrices,
                               float* distances) {
    for_each_element(pairs, [&](Index pair) {
        const int index = first + pair / SHIFTS;
        const Contour melody = melodies[index], query = queries[0];
        const int columns = reach(melody.length, query.length);
        const float centre = ANYWHERE ? 0 : mean(melody, 0, min(melody.length, query.length));
        const float shift = SHIFT[pair % SHIFTS] - centre;
        const auto cell = [&](int i, int j) { return matrices + (Index(j) * query.length + i) * pairs + pair; };
        const auto total = [&](int i, int j) {
            if (i < 0) return j == -1 || (ANYWHERE && j >= 0) ? 0 : UNREACHED;
            return j < 0 ? UNREACHED : *cell(i, j);
        };
        float best = UNREACHED;
        for (int j = 0; j < columns; j++) {
            for (int i = 0; i < query.length; i++) {
                const float other = SLOPED ? fminf(total(i - 1, j) + HOLD, total(i - 1, j - 2) + SKIP)
                                           : fminf(total(i - 1, j), total(i, j - 1));
                *cell(i, j) = cost(query.frames[i] - (melody.frames[j] + shift)) + fminf(total(i - 1, j - 1), other);
            }
            best = fminf(best, total(query.length - 1, j));
        }
        keep_least(&distances[index], best / query.length);
    });
}

extern "C" __global__ void scale(Index pairs, Contours melodies, Contours versions, float* distances) {
    for_each_element(pairs, [&](Index pair) {
        const Contour melody = melodies[pair / SHIFTS];
        float best = UNREACHED;
        for (int version = 0; version < VERSIONS; version++) {
            const Contour query = versions[version];
            for (int start = 0; start == 0 || (ANYWHERE && start + query.length <= melody.length); start++) {
                const float shift = SHIFT[pair % SHIFTS] - mean(melody, start, query.length);
                float sum = 0;
                for (int i = 0; i < query.length; i++) {
                    sum += cost(query.frames[i] - (melody.frames[min(start + i, melody.length - 1)] + shift));
                }
                best = fminf(best, sum / query.length);
            }
        }
        keep_least(&distances[pair / SHIFTS], best);
    });
}
