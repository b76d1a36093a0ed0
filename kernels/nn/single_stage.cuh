// The stage of a kernel that is compiled for one alone.
#pragma once

#include "constants.h"
#include "nn/activation.cuh"

__device__ constexpr Stage the_stage() {
    constexpr Stage stages[] = STAGE_TABLE;
    return stages[0];
}

constexpr Stage S = the_stage();
