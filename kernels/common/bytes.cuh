// Bytes handled four to a word.
#pragma once

// The four bytes that start `offset` bytes into `words`. The offset must be known at compile time.
__device__ __forceinline__ unsigned word_at(const unsigned* words, int offset) {
    return offset % 4 == 0 ? words[offset / 4]
                           : __funnelshift_r(words[offset / 4], words[offset / 4 + 1], offset % 4 * 8);
}

// `from` must be a multiple of 16.
__device__ __forceinline__ void load_16(const unsigned char* from, unsigned* words) {
    const uint4 loaded = __ldg(reinterpret_cast<const uint4*>(from));
    words[0] = loaded.x, words[1] = loaded.y, words[2] = loaded.z, words[3] = loaded.w;
}

// From any address. It reads the aligned words around it, and so up to 4 bytes too far.
__device__ __forceinline__ void load_16_unaligned(const unsigned char* from, unsigned* words) {
    const int excess = size_t(from) % 4;
    const unsigned* aligned = reinterpret_cast<const unsigned*>(from - excess);
#pragma unroll
    for (int i = 0; i < 4; i++) words[i] = __funnelshift_r(__ldg(aligned + i), __ldg(aligned + i + 1), 8 * excess);
}

// `to` must be a multiple of 16.
__device__ __forceinline__ void store_16(unsigned char* to, const unsigned* words) {
    *reinterpret_cast<uint4*>(to) = {words[0], words[1], words[2], words[3]};
}

// To any address, and no more than `capacity` bytes.
__device__ __forceinline__ void store_16_unaligned(unsigned char* to, const unsigned* words, size_t capacity) {
#pragma unroll
    for (int i = 0; i < 16; i++) {
        if (i < capacity) to[i] = words[i / 4] >> i % 4 * 8;
    }
}
