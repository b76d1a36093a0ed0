// A thread to an individual's costs.
#include "partition/graph.cuh"

extern "C" __global__ void find_costs(Index count, Graph graph, const unsigned* individuals, int2* costs) {
    for_each_element(count, [&](Index individual) {
        int2 sum = {};
        for (int task = 0; task < TASKS; task++) {
            const int2 own = graph.costs(individuals + individual * WIDTH, task);
            sum.x += own.x, sum.y += own.y;
        }
        costs[individual] = sum;
    });
}
