// A step in one launch. A block works out all the elements at its patch of nodes, so their forces never leave shared
// memory. Each node sums its own in a fixed order.
#include "common/overlap.cuh"
#include "constants.h"
#include "fem/node.cuh"

// Nodes are in the patches' order. `firsts` has each patch's first node, halo node, element and further corner.
struct Lists {
    const uint4* firsts;
    const unsigned* halo;
    const ushort4 *elements, *corners;
    const ushort2* others;
    float2* places;
    float* inverse_mass;
    float2* velocity;
};

extern "C" __global__ void begin(Index count, const unsigned* order, const float2* nodes, const float* inverse_mass,
                                 const float2* velocity, Lists lists, float2* displacement) {
    for_each_element(count, [&](Index i) {
        lists.places[i] = nodes[order[i]], lists.inverse_mass[i] = inverse_mass[order[i]];
        lists.velocity[i] = velocity[order[i]], displacement[i] = {};
    });
}

extern "C" __global__ void end(Index count, const unsigned* order, const float2* moved, float2* displacement) {
    for_each_element(count, [&](Index i) { displacement[order[i]] = moved[i]; });
}

// A value's slopes along the element's two axes, and their change across it.
__device__ __forceinline__ float3 modes(float a, float b, float c, float d) {
    return {((c - d) + (b - a)) * 0.25f, ((d - a) + (c - b)) * 0.25f, ((c - d) - (b - a)) * 0.25f};
}

// Each corner is its place and then its displacement.
__device__ __forceinline__ void find_forces(Constants constants, float4 a, float4 b, float4 c, float4 d, float2* forces,
                                            int pitch) {
    const float3 x = modes(a.x, b.x, c.x, d.x), y = modes(a.y, b.y, c.y, d.y);
    const float3 u[2] = {modes(a.z, b.z, c.z, d.z), modes(a.w, b.w, c.w, d.w)};
    float3 sums[2] = {};
#pragma unroll
    for (int point = 0; point < 4; point++) {
        const float xi = point & 1 ? GAUSS : -GAUSS, eta = point & 2 ? GAUSS : -GAUSS;
        const float2 p = {x.x + eta * x.z, y.x + eta * y.z}, q = {x.y + xi * x.z, y.y + xi * y.z};
        const float inverse = __fdividef(1, p.x * q.y - p.y * q.x);
        float2 h[2];
#pragma unroll
        for (int i = 0; i < 2; i++) {
            const float along = u[i].x + eta * u[i].z, across = u[i].y + xi * u[i].z;
            h[i] = {(along * q.y - across * p.y) * inverse, (across * p.x - along * q.x) * inverse};
        }
        // Twice the strains.
        const float xx = 2 * h[0].x + h[0].x * h[0].x + h[1].x * h[1].x,
                    yy = 2 * h[1].y + h[1].y * h[1].y + h[0].y * h[0].y;
        const float shear = constants.mu * (h[0].y + h[1].x + h[0].x * h[0].y + h[1].x * h[1].y);
        const float pressure = constants.lambda / 2 * (xx + yy);
        const float2 stress[2] = {{pressure + constants.mu * xx, shear}, {shear, pressure + constants.mu * yy}};
#pragma unroll
        for (int i = 0; i < 2; i++) {
            const float px = stress[i].x + h[i].x * stress[0].x + h[i].y * stress[1].x;
            const float py = stress[i].y + h[i].x * stress[0].y + h[i].y * stress[1].y;
            const float along = px * q.y - py * q.x, across = py * p.x - px * p.y;
            sums[i] = {sums[i].x + along, sums[i].y + across, sums[i].z + along * eta + across * xi};
        }
    }
#pragma unroll
    for (int corner = 0; corner < 4; corner++) {
        const float xi = corner == 1 || corner == 2 ? 1 : -1, eta = corner < 2 ? -1 : 1;
        const auto force = [&](float3 sum) { return (xi * sum.x + eta * sum.y + xi * eta * sum.z) * 0.25f; };
        forces[corner * pitch] = {force(sums[0]), force(sums[1])};
    }
}

// The nodes and the elements that a thread takes at once. Their loads are all under way together.
constexpr int EACH = 2;

extern "C" __global__ __launch_bounds__(THREADS, 4) void advance(Constants constants, Lists lists, float kick,
                                                                 const float2* before, float2* after) {
    extern __shared__ float4 nodes[];
    const uint4 first = lists.firsts[blockIdx.x], next = lists.firsts[blockIdx.x + 1];
    const int owned = next.x - first.x, held = owned + next.y - first.y, elements = next.z - first.z;
    float2* forces = reinterpret_cast<float2*>(nodes + held);
    ushort4 own_elements[EACH], corners[EACH];
#pragma unroll
    for (int turn = 0; turn < EACH; turn++) {
        const int i = turn * THREADS + threadIdx.x;
        if (i < elements) own_elements[turn] = lists.elements[first.z + i];
        if (i < owned) corners[turn] = lists.corners[first.x + i];
    }
    const unsigned first_halo = owned + threadIdx.x < held ? lists.halo[first.y + threadIdx.x] : 0;
    await_previous_kernel();

    const auto load = [&](int i, unsigned node) {
        const float2 place = lists.places[node], u = before[node];
        nodes[i] = {place.x, place.y, u.x, u.y};
    };
    float2 velocities[EACH];
    float inverse_masses[EACH];
#pragma unroll
    for (int turn = 0; turn < EACH; turn++) {
        const int i = turn * THREADS + threadIdx.x;
        if (i >= owned) continue;
        velocities[turn] = lists.velocity[first.x + i], inverse_masses[turn] = lists.inverse_mass[first.x + i];
        load(i, first.x + i);
    }
    if (owned + threadIdx.x < held) load(owned + threadIdx.x, first_halo);
    for (int i = THREADS + threadIdx.x; owned + i < held; i += THREADS) load(owned + i, lists.halo[first.y + i]);
    if (threadIdx.x == 0) forces[4 * elements] = {};
    __syncthreads();

    const auto work_out = [&](int i, ushort4 e) {
        find_forces(constants, nodes[e.x], nodes[e.y], nodes[e.z], nodes[e.w], forces + i, elements);
    };
#pragma unroll
    for (int turn = 0; turn < EACH; turn++) {
        if (turn * THREADS + threadIdx.x < elements) work_out(turn * THREADS + threadIdx.x, own_elements[turn]);
    }
    for (int i = EACH * THREADS + threadIdx.x; i < elements; i += THREADS) work_out(i, lists.elements[first.z + i]);
    __syncthreads();

#pragma unroll
    for (int turn = 0; turn < EACH; turn++) {
        const int i = turn * THREADS + threadIdx.x;
        if (i >= owned) continue;
        float2 sum = {};
        const auto add = [&](int slot) { sum.x += forces[slot].x, sum.y += forces[slot].y; };
        add(corners[turn].x), add(corners[turn].y), add(corners[turn].z), add(corners[turn].w);
        for (unsigned other = first.w; other < next.w; other++) {
            if (lists.others[other].x == i) add(lists.others[other].y);
        }
        after[first.x + i] =
            moved(constants, kick, sum, inverse_masses[turn], velocities[turn], {nodes[i].z, nodes[i].w});
        lists.velocity[first.x + i] = velocities[turn];
    }
}
