// On sm_90 a kernel may start while the one before it still runs, which hides its launch.
#pragma once

// Waits until the previous kernel has ended, and then lets the next one start. So as a rule two run
// at once: before this call a kernel may touch whatever the previous one does not. Every kernel of
// an overlapping module must call it. Without overlap it does nothing.
__device__ __forceinline__ void await_previous_kernel() {
#if ARCHITECTURE >= 90
    asm volatile("griddepcontrol.wait;\n\tgriddepcontrol.launch_dependents;" ::: "memory");
#endif
}

// Lets the next kernel start at once. That one must touch nothing that the two before it write, until its own wait.
__device__ __forceinline__ void start_next_kernel() {
#if ARCHITECTURE >= 90
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}
