// Notes the card's clock, in nanoseconds, when a stream reaches this kernel.

extern "C" __global__ void stamp(unsigned long long* place) {
    unsigned long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    *place = now;
}
