// A thread to an ant.
#include "ant_colony/colony.cuh"

extern "C" __global__ void walk(Colony colony, bool* marks) {
    const int ant = blockIdx.x * blockDim.x + threadIdx.x;
    if (ant >= ANTS) return;
    unsigned* tour = colony.tours + Index(ant) * CITIES;
    bool* visited = marks + Index(ant) * CITIES;
    for (int city = 0; city < CITIES; city++) visited[city] = false;
    const unsigned key = colony.key_of(ant);
    unsigned city = below(draw(key, 0), CITIES);
    for (int step = 0; step < CITIES; step++) {
        tour[step] = city, visited[city] = true;
        const uint2* candidates = colony.candidates + city * CANDIDATES;
        unsigned weights[CANDIDATES], total = 0;
        for (int i = 0; i < CANDIDATES; i++) total += weights[i] = visited[candidates[i].x] ? 0 : candidates[i].y;
        if (total == 0) {
            Ranked heaviest = 0;
            for (int to = 0; to < CITIES; to++) {
                if (!visited[to]) heaviest = max(heaviest, colony.rank(city, to));
            }
            city = ~unsigned(heaviest);
        } else {
            int chosen = 0;
            for (unsigned left = below(draw(key, step + 1), total); left >= weights[chosen]; chosen++)
                left -= weights[chosen];
            city = candidates[chosen].x;
        }
    }
    Ranked length = 0;
    for (int step = 0; step < CITIES; step++)
        length += colony.distances[tour[step] * CITIES + tour[(step + 1) % CITIES]];
    colony.report(ant, length);
}
