// A kernel to an operator, and a thread to a fact. The columns are quantity, key, revenue, and what the operators pass
// on.
#include "stream/table.cuh"

extern "C" __global__ void filter(Index facts, int* columns, int pitch) {
    for_each_element(facts, [&](Index i) { columns[3ll * pitch + i] = columns[i] < QUANTITY ? 0 : -1; });
}

extern "C" __global__ void join(Index facts, int* columns, int pitch, const unsigned char* table) {
    for_each_element(facts, [&](Index i) {
        if (columns[3ll * pitch + i] == 0) columns[3ll * pitch + i] = table[columns[pitch + i]];
    });
}

extern "C" __global__ void aggregate(Index facts, const int* columns, int pitch, int first, Sums* sums) {
    for_each_element(facts, [&](Index i) {
        const int region = columns[3ll * pitch + i];
        if (region < 0) return;
        Sums& cell = sums[((first + i) / WINDOW - first / WINDOW) * REGIONS + region];
        atomicAdd(&cell.count, 1ull);
        atomicAdd(&cell.revenue, static_cast<unsigned long long>(columns[2ll * pitch + i]));
    });
}
