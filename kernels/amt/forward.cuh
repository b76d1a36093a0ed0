// The finite elements and the iteration's bookkeeping, which both engines share. See src/workloads/amt/forward.rs.
#pragma once

#include "common/warp.cuh"
#include "constants.h"

constexpr int ROWS = AIR + LAYERS + 1, NODES = (COLUMNS + 1) * ROWS, CELLS = COLUMNS * LAYERS;
constexpr int DATA = 4 * FREQUENCIES * STATIONS;

struct alignas(16) Complex {
    double re, im;

    __device__ Complex operator+(Complex b) const { return {re + b.re, im + b.im}; }
    __device__ Complex operator*(Complex b) const { return {re * b.re - im * b.im, re * b.im + im * b.re}; }
    __device__ Complex operator*(double b) const { return {re * b, im * b}; }
    __device__ Complex inverse() const { return Complex{re, -im} * (1 / (re * re + im * im)); }
};

// sum - a b
__device__ __forceinline__ Complex less(Complex sum, Complex a, Complex b) {
    return {sum.re - a.re * b.re + a.im * b.im, sum.im - a.re * b.im - a.im * b.re};
}
__device__ __forceinline__ double less(double sum, double a, double b) { return sum - a * b; }

struct Inversion {
    const double *elements, *stations, *omega_mu, *observed, *weights, *start;
    double *resistivity, *responses, *misfits, *logarithms;
    // Each column of a band holds its diagonal entry and those below.
    Complex *bands, *fields, *adjoints;
    // A row to a datum. `next` is the departure from the start that the step aims at, and `weight` that of roughness.
    double *jacobian, *residuals, *next, *weight;
};

__device__ int corner_of(int column, int row, int corner) { return (column + corner / 2) * ROWS + row + corner % 2; }

struct System {
    const Inversion& all;
    int number;

    __device__ bool is_tm() const { return number >= FREQUENCIES; }
    __device__ bool is_free(int row) const { return row > (is_tm() ? AIR : 0); }
    __device__ double omega_mu() const { return all.omega_mu[number % FREQUENCIES]; }
    __device__ Complex* band() const { return all.bands + Index(number) * NODES * PITCH; }
    __device__ Complex* field() const { return all.fields + Index(number) * NODES; }
    __device__ Complex* adjoint(int station) const {
        return all.adjoints + (Index(number) * STATIONS + station) * NODES;
    }
    __device__ int node_of(int station) const { return corner_of(all.stations[2 * station], AIR, 0); }

    // Calls take(b, entry) along row a of an element's matrix. The real parts are stiffness, and the others mass.
    template <class Take>
    __device__ void for_entries(int column, int row, int a, Take take) const {
        const double* own = all.elements + 32 * (column * (ROWS - 1) + row) + 4 * a;
        const double resistivity = row < AIR ? 0 : all.resistivity[column * LAYERS + row - AIR];
        const double k = is_tm() ? resistivity : 1, m = is_tm() ? omega_mu() : row < AIR ? 0 : omega_mu() / resistivity;
        for (int b = 0; b < 4; b++) take(b, Complex{k * own[b], m * own[16 + b]});
    }

    // Calls take(node, entry) for the two elements below a station.
    template <class Take>
    __device__ void for_flux(int station, Take take) const {
        const int column = all.stations[2 * station];
        for (int side = 0; side < 2; side++) {
            for_entries(column - side, AIR, 2 * side,
                        [&](int b, Complex entry) { take(corner_of(column - side, AIR, b), entry); });
        }
    }

    __device__ Complex flux(int station) const {
        Complex sum = {};
        for_flux(station, [&](int node, Complex entry) { sum = sum + entry * field()[node] + Complex{0, entry.im}; });
        return sum;
    }

    // What is added to the adjoint field at the station's node, after the solve.
    __device__ Complex own_term(int station) const { return flux(station).inverse() * (is_tm() ? 1 : -1); }

    // The adjoint's right-hand side, added to zeros.
    __device__ void add_source(int station) const {
        const Complex own = own_term(station);
        Complex* source = adjoint(station);
        for_flux(station, [&](int node, Complex entry) {
            if (is_free(node % ROWS)) source[node] = less(source[node], entry, own);
        });
        const int node = node_of(station);
        if (!is_tm()) source[node] = less(source[node], {1, 0}, (field()[node] + Complex{1, 0}).inverse());
    }
};

// Of all the threads' values, in a fixed order.
template <class Join>
__device__ double reduce(double value, Join join) {
    __shared__ double values[THREADS];
    values[threadIdx.x] = value;
    __syncthreads();
    for (int half = THREADS / 2; half > 0; half /= 2) {
        if (threadIdx.x < half) values[threadIdx.x] = join(values[threadIdx.x], values[threadIdx.x + half]);
        __syncthreads();
    }
    value = values[0];
    __syncthreads();
    return value;
}

extern "C" __global__ void begin(Index cells, Inversion all) {
    for_each_element(cells, [&](int cell) { all.resistivity[cell] = exp(all.logarithms[cell] = all.start[cell]); });
}

// A thread to a column of a band, and its right-hand side.
extern "C" __global__ void assemble(Index count, Inversion all) {
    for_each_element(count, [&](Index i) {
        const System system{all, int(i / NODES)};
        const int node = i % NODES;
        Complex* entries = system.band() + Index(node) * PITCH;
        Complex source = {};
        for (int distance = 0; distance < PITCH; distance++) entries[distance] = {};
        if (!system.is_free(node % ROWS)) entries[0] = {1, 0};
        for (int a = 0; a < 4 && system.is_free(node % ROWS); a++) {
            const int column = node / ROWS - a / 2, row = node % ROWS - a % 2;
            if (column < 0 || column == COLUMNS || row == ROWS - 1) continue;
            system.for_entries(column, row, a, [&](int b, Complex entry) {
                const int distance = corner_of(column, row, b) - node;
                source.im -= entry.im;
                if (distance >= 0 && system.is_free(row + b % 2)) entries[distance] = entries[distance] + entry;
            });
        }
        system.field()[node] = source;
    });
}

extern "C" __global__ void respond(Index count, Inversion all) {
    for_each_element(count, [&](int i) {
        const System system{all, i / STATIONS};
        const Complex flux = system.flux(i % STATIONS),
                      field = system.field()[system.node_of(i % STATIONS)] + Complex{1, 0};
        const double length = all.stations[2 * (i % STATIONS) + 1];
        const Complex z =
            system.is_tm() ? flux * (1 / length) : Complex{0, system.omega_mu() * length} * field * flux.inverse();
        all.responses[2 * i] = log((z.re * z.re + z.im * z.im) / system.omega_mu()),
                          all.responses[2 * i + 1] = atan2(z.im, z.re);
    });
}

extern "C" __global__ void measure(Inversion all, int iteration, double smoothing) {
    double squares = 0, counted = 0;
    for_each_in_block<DATA, THREADS>([&](int i) {
        const double residual = all.residuals[i] = all.weights[i] * (all.observed[i] - all.responses[i]);
        squares += residual * residual, counted += all.weights[i] > 0;
    });
    const auto add = [](double a, double b) { return a + b; };
    squares = reduce(squares, add), counted = reduce(counted, add);
    if (threadIdx.x == 0)
        all.misfits[iteration] = sqrt(squares / counted), *all.weight = smoothing * fmax(squares / counted, 1.0);
}

// A thread to a cell of one station's two rows.
extern "C" __global__ void find_sensitivities(Index count, Inversion all) {
    for_each_element(count, [&](Index i) {
        const int sounding = i / CELLS, cell = i % CELLS, column = cell / LAYERS, row = AIR + cell % LAYERS;
        const System system{all, sounding / STATIONS};
        Complex sum = {};
        for (int a = 0; a < 4; a++) {
            Complex change = {};
            system.for_entries(column, row, a, [&](int b, Complex entry) {
                const Complex value = system.field()[corner_of(column, row, b)];
                change = change + (system.is_tm() ? value * entry.re : Complex{value.im, -1 - value.re} * entry.im);
            });
            sum = sum + change * system.adjoint(sounding % STATIONS)[corner_of(column, row, a)];
        }
        all.jacobian[2ll * sounding * CELLS + cell] = 2 * sum.re * all.weights[2 * sounding];
        all.jacobian[(2ll * sounding + 1) * CELLS + cell] = sum.im * all.weights[2 * sounding + 1];
    });
}

extern "C" __global__ void take_step(Inversion all) {
    const auto step = [&](int cell) { return all.next[cell] - (all.logarithms[cell] - all.start[cell]); };
    double longest = LONGEST_STEP[0];
    for_each_in_block<CELLS, THREADS>([&](int cell) { longest = fmax(longest, fabs(step(cell))); });
    const double scale = LONGEST_STEP[0] / reduce(longest, [](double a, double b) { return fmax(a, b); });
    for_each_in_block<CELLS, THREADS>(
        [&](int cell) { all.resistivity[cell] = exp(all.logarithms[cell] += scale * step(cell)); });
}
