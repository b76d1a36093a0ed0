// A node's step, which both engines share.
#pragma once

#include "common/grid.cuh"

struct Constants {
    float lambda, mu, gravity, time_step, least_speed;
};

constexpr float GAUSS = 0.57735027f;

// Changes the velocity, and returns the new displacement. A node with no inverse mass is fixed.
__device__ __forceinline__ float2 moved(Constants c, float kick, float2 force, float inverse_mass, float2& velocity,
                                        float2 u) {
    const auto kept = [&](float speed) { return fabsf(speed) < c.least_speed || inverse_mass == 0 ? 0 : speed; };
    velocity = {kept(velocity.x - kick * force.x * inverse_mass),
                kept(velocity.y - kick * (force.y * inverse_mass + c.gravity))};
    return {u.x + c.time_step * velocity.x, u.y + c.time_step * velocity.y};
}
