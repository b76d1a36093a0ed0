// Each dimension becomes a list of group codes. A thread to a fact looks its keys up, and adds to one table.
#include "olap/query.cuh"

extern "C" __global__ void mark(Query query) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    for_each_constant<0, STAGES>([&](auto at) {
        constexpr Stage S = STAGE[at.value];
        if (blockIdx.y == at.value && row < S.rows) query.marks[S.rows_before + row] = query.code_of<at.value>(row);
    });
}

extern "C" __global__ void scan(Index facts, Query query) {
    for_each_element(facts, [&](int fact) {
        int cell = 0;
        for_each_constant<0, STAGES>([&](auto at) {
            constexpr Stage S = STAGE[at.value];
            if (cell < 0) return;
            const int value = query.columns[S.column][fact];
            if constexpr (S.rows == 0) {
                if (!keeps<S.first_filter>(value)) cell = -1;
            } else {
                constexpr int BEFORE = GROUP[S.group].before;
                const int code = query.marks[S.rows_before + value];
                cell = code < 0 ? -1 : cell + (S.group < GROUPS ? query.offsets[BEFORE + code] : 0);
            }
        });
        if (cell >= 0) query.add(cell, query.measure(fact));
    });
}
