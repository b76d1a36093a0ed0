// A kernel to each stage: colours, the DCT with quantisation, and Huffman codes. Restart markers make the rows of MCUs
// independent, so each gets a thread for its codes.
#include "jpeg/blocks.cuh"
#include "jpeg/join.cuh"

__device__ Block block_at(const Picture& picture, Index index) {
    return Block(index / SLOTS / picture.columns(), index / SLOTS % picture.columns(), index % SLOTS);
}

extern "C" __global__ void convert(Index count, Picture picture, short* samples) {
    for_each_element(count, [&](Index at) {
        const Block block = block_at(picture, at / 64);
        const int x = block.left + at % 8, y = block.top + at / 8 % 8;
        if (SCALE == 1 || block.component == 0) {
            samples[at] = picture.at(WEIGHTS[block.component], x, y);
            return;
        }
        int sum = 1 + x % 2;
        for (int i = 0; i < 4; i++) {
            sum += picture.at(WEIGHTS[block.component], 2 * x + i % 2, 2 * min(y, (picture.height - 1) / 2) + i / 2);
        }
        samples[at] = sum >> 2;
    });
}

extern "C" __global__ void transform(Index count, Picture picture, const short* samples, short* coefficients) {
    for_each_element(count, [&](Index index) {
        int block[64];
        for (int i = 0; i < 64; i++) block[i] = samples[64 * index + i];
        dct(block);
        for (int rank = 0; rank < 64; rank++) {
            const int value = block[ZIGZAG[rank].at],
                      quantiser = picture.tables[index % SLOTS >= LUMAS].quantisers[rank];
            coefficients[64 * index + rank] = (value + (value < 0 ? -4 : 4) * quantiser) / (8 * quantiser);
        }
    });
}

extern "C" __global__ void code_rows(Picture picture, const short* coefficients, Coded coded) {
    unsigned long long pending = 0;
    unsigned *words = coded.words + blockIdx.x * coded.pitch, bits = 0, stuffed = 0;
    const auto put = [&](unsigned code, int count) {
        pending = pending << count | code;
        if ((bits + count) / 32 > bits / 32)
            stuffed += stuffed_bytes(words[bits / 32] = pending >> (bits + count) % 32);
        bits += count;
    };
    int last_dc[3] = {};
    const int blocks = picture.columns() * SLOTS;
    for (Index index = Index(blockIdx.x) * blocks; index < Index(blockIdx.x + 1) * blocks; index++) {
        const Block block = block_at(picture, index);
        const Tables& tables = picture.tables[block.component > 0];
        const int dc = picture.has(block) ? coefficients[64 * index] : last_dc[0];
        put_value(tables.dc, 0, dc - last_dc[block.component], put);
        last_dc[block.component] = dc;
        int zeros = 0;
        for (int rank = 1; rank < 64; rank++) {
            const int value = picture.has(block) ? coefficients[64 * index + rank] : 0;
            for (; value && zeros >= 16; zeros -= 16) put_value(tables.ac, SIXTEEN_ZEROS, 0, put);
            if (value) put_value(tables.ac, 16 * zeros, value, put);
            zeros = value ? 0 : zeros + 1;
        }
        if (zeros) put_value(tables.ac, END_OF_BLOCK, 0, put);
    }
    put((1 << -bits % 8) - 1, -bits % 8);
    const unsigned length = bits / 8;
    put(0, -bits % 32);
    coded.lengths[blockIdx.x] = {length, length + stuffed};
}
