// Messages between blocks through global memory, with no barrier.
//
// The lowest bit of each float says which step sent it, so a reader polls the data itself and a
// message costs one store and one load. That bit is half a rounding error's worth of the value.
// One bit is enough because a sender can never be two steps ahead: its next message depends on
// its reader's answer to this one. The host clears the mailboxes before each launch.
#pragma once

#include "common/grid.cuh"
#include "constants.h"

struct Mail {
    unsigned tag;

    __device__ explicit Mail(int step) : tag(~step & 1) {}

    __device__ unsigned stamp(float value) const { return (__float_as_uint(value) & ~1u) | tag; }

    __device__ void send_pair(float* place, float a, float b) const {
        asm volatile("st.relaxed.gpu.global.v2.b32 [%0], {%1, %2};" ::"l"(place), "r"(stamp(a)), "r"(stamp(b))
                     : "memory");
    }

    __device__ void send_quad(float* place, const float* quad) const {
        asm volatile("st.relaxed.gpu.global.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(place), "r"(stamp(quad[0])),
                     "r"(stamp(quad[1])), "r"(stamp(quad[2])), "r"(stamp(quad[3]))
                     : "memory");
    }

    // Waits for the quads at place(i), for each i below COUNT where wanted(i), and hands them to
    // take(i, quad) in order. Many loads are in flight at once.
    template <int COUNT, class Wanted, class Place, class Take>
    __device__ __forceinline__ void receive(Wanted wanted, Place place, Take take) const {
        constexpr int AT_ONCE = ceil_div(COUNT, ceil_div(COUNT, MOST_IN_FLIGHT));
#pragma unroll 1
        for (int first = 0; first < COUNT; first += AT_ONCE) {
            const auto due = [&](int i) { return (COUNT % AT_ONCE == 0 || first + i < COUNT) && wanted(first + i); };
            uint4 words[AT_ONCE];
            // A bit for each quad. With one flag for all, the assembler tests each load before it issues the next.
            unsigned missing = 0;
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++) words[i] = make_uint4(tag, tag, tag, tag), missing |= due(i) << i;
            do {
#pragma unroll
                for (int i = 0; i < AT_ONCE; i++) poll(words[i], place(first + i), missing >> i & 1);
                missing = 0;
#pragma unroll
                for (int i = 0; i < AT_ONCE; i++) missing |= is_stale(words[i]) << i;
            } while (missing);
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++) {
                const float quad[4] = {open(words[i].x), open(words[i].y), open(words[i].z), open(words[i].w)};
                if (due(i)) take(first + i, quad);
            }
        }
    }

  private:
    __device__ unsigned is_stale(uint4 words) const {
        return ((words.x ^ tag) | (words.y ^ tag) | (words.z ^ tag) | (words.w ^ tag)) & 1;
    }

    __device__ static float open(unsigned word) { return __uint_as_float(word & ~1u); }

    // A predicate and not a branch, which would make each load wait for the last.
    __device__ static void poll(uint4& words, const float* place, bool wanted) {
        asm volatile("{ .reg .pred p; setp.ne.u32 p, %5, 0; @p ld.relaxed.gpu.global.v4.b32 {%0, %1, %2, %3}, [%4]; }"
                     : "+r"(words.x), "+r"(words.y), "+r"(words.z), "+r"(words.w)
                     : "l"(place), "r"(unsigned(wanted))
                     : "memory");
    }
};
