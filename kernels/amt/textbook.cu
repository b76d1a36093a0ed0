// A block to a band, a thread to a right-hand side, and the normal equations with a thread to an entry.
#include "amt/forward.cuh"

// To L D Lᵀ, with one over D on the diagonal.
extern "C" __global__ void factor(Inversion all) {
    Complex* own = System{all, int(blockIdx.x)}.band();
    for (int node = 0; node < NODES; node++, own += PITCH) {
        const Complex inverse = own[0].inverse();
        for (int i = PITCH + threadIdx.x; i < PITCH * min(PITCH, NODES - node); i += THREADS) {
            if (i / PITCH + i % PITCH < PITCH)
                own[i] = less(own[i], own[i / PITCH] * inverse, own[i / PITCH + i % PITCH]);
        }
        __syncthreads();
        if (threadIdx.x < PITCH) own[threadIdx.x] = threadIdx.x == 0 ? inverse : own[threadIdx.x] * inverse;
    }
}

__device__ void solve(const Complex* band, Complex* values) {
    for (int node = 0; node < NODES; node++) {
        Complex sum = values[node];
        for (int i = min(PITCH - 1, node); i > 0; i--)
            sum = less(sum, band[Index(node - i) * PITCH + i], values[node - i]);
        values[node] = sum;
    }
    for (int node = NODES - 1; node >= 0; node--) {
        Complex sum = values[node] * band[Index(node) * PITCH];
        for (int i = min(PITCH, NODES - node) - 1; i > 0; i--)
            sum = less(sum, band[Index(node) * PITCH + i], values[node + i]);
        values[node] = sum;
    }
}

extern "C" __global__ void solve_fields(Inversion all) {
    const System system{all, int(blockIdx.x)};
    solve(system.band(), system.field());
}

extern "C" __global__ void solve_adjoints(Inversion all) {
    const System system{all, int(blockIdx.x)};
    const int station = threadIdx.x;
    Complex* adjoint = system.adjoint(station);
    for (int node = 0; node < NODES; node++) adjoint[node] = {};
    system.add_source(station);
    solve(system.band(), adjoint);
    adjoint[system.node_of(station)] = adjoint[system.node_of(station)] + system.own_term(station);
}

extern "C" __global__ void shift_data(Index data, Inversion all) {
    for_each_element(data, [&](Index datum) {
        double sum = all.residuals[datum];
        for (int cell = 0; cell < CELLS; cell++)
            sum += all.jacobian[datum * CELLS + cell] * (all.logarithms[cell] - all.start[cell]);
        all.residuals[datum] = sum;
    });
}

extern "C" __global__ void project(Index cells, Inversion all) {
    for_each_element(cells, [&](int cell) {
        double sum = 0;
        for (Index datum = 0; datum < DATA; datum++) sum += all.jacobian[datum * CELLS + cell] * all.residuals[datum];
        all.next[cell] = sum;
    });
}

// Only the upper triangle is kept.
extern "C" __global__ void form_normal(int width, int height, Inversion all, const double* roughness, double* normal) {
    for_each_pixel(width, height, [&](int x, int y) {
        if (x < y) return;
        double sum = x - y <= LAYERS ? *all.weight * roughness[y * (LAYERS + 1) + x - y] : 0;
        for (Index datum = 0; datum < DATA; datum++)
            sum += all.jacobian[datum * CELLS + x] * all.jacobian[datum * CELLS + y];
        normal[Index(y) * CELLS + x] = sum;
    });
}

// Takes one row from the `rest` below it.
extern "C" __global__ void eliminate(int rest, int, double* normal) {
    double* pivot = normal + Index(CELLS - 1 - rest) * (CELLS + 1);
    for_each_pixel(rest, rest, [&](int x, int y) {
        if (x >= y) pivot[Index(y + 1) * CELLS + x + 1] -= pivot[y + 1] / pivot[0] * pivot[x + 1];
    });
}

extern "C" __global__ void substitute(Inversion all, const double* normal) {
    for (int cell = 0; cell < CELLS; cell++) {
        const double *row = normal + Index(cell) * CELLS, known = all.next[cell] / row[cell];
        for (int later = cell + 1 + threadIdx.x; later < CELLS; later += THREADS) all.next[later] -= row[later] * known;
        __syncthreads();
    }
    for (int cell = CELLS - 1; cell >= 0; cell--) {
        const double known = all.next[cell] / normal[Index(cell) * (CELLS + 1)];
        __syncthreads();
        for (int row = threadIdx.x; row <= cell; row += THREADS) {
            all.next[row] = row == cell ? known : all.next[row] - normal[Index(row) * CELLS + cell] * known;
        }
        __syncthreads();
    }
}
