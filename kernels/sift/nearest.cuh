// The two least squared distances from a descriptor, and whose the least is.
#pragma once

constexpr int FAR = 1 << 29;

struct Nearest {
    int least, next, index;

    __device__ void take(Nearest other) {
        next = min(min(next, other.next), max(least, other.least));
        if (other.least < least) least = other.least, index = other.index;
    }

    __device__ int decide(double squared_ratio) const {
        return next < FAR / 2 && least < squared_ratio * next ? index : -1;
    }
};
