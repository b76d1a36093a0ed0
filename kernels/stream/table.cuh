// The join's table: a byte for each customer.
#pragma once

#include "common/grid.cuh"
#include "constants.h"

// A count, and a revenue.
struct Sums {
    unsigned long long count, revenue;
};

extern "C" __global__ void build_table(Index customers, const int* regions, unsigned char* table) {
    for_each_element(customers, [&](Index i) { table[i] = regions[i]; });
}
