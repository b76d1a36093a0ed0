// Knuth-Morris-Pratt, with a thread to each chunk of the text. A match belongs to the chunk where it starts.
// One pass counts the matches, and after a scan another writes them.
#include "string_match/scan.cuh"

template <class Found>
__device__ void search(const unsigned char* text, size_t size, size_t begin, size_t chunk, const unsigned char* pattern,
                       const int* prefix, int length, Found found) {
    const size_t end = min(begin + chunk + length - 1, size);
    int matched = 0;
    for (size_t at = begin; at < end; at++) {
        const unsigned char byte = text[at];
        while (matched > 0 && pattern[matched] != byte) matched = prefix[matched - 1];
        if (pattern[matched] == byte) matched++;
        if (matched == length) {
            found(at + 1 - length);
            matched = prefix[length - 1];
        }
    }
}

extern "C" __global__ void count_matches(const unsigned char* text, size_t size, size_t chunk,
                                         const unsigned char* pattern, const int* prefix, int length,
                                         unsigned* counts) {
    const size_t index = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (index * chunk >= size) return;
    unsigned count = 0;
    search(text, size, index * chunk, chunk, pattern, prefix, length, [&](size_t) { count++; });
    counts[index] = count;
}

extern "C" __global__ void write_matches(const unsigned char* text, size_t size, size_t chunk,
                                         const unsigned char* pattern, const int* prefix, int length,
                                         const unsigned* counts, const Count* places, long long* offsets,
                                         size_t capacity) {
    const size_t index = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (index * chunk >= size || counts[index] == 0) return;
    Count place = places[index];
    search(text, size, index * chunk, chunk, pattern, prefix, length, [&](size_t offset) {
        if (place < capacity) offsets[place++] = offset;
    });
}
