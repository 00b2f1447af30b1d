// A kernel that may start before the earlier ones have ended calls this before it touches any memory.
// It also lets the next one start, once all blocks of this one have.
__device__ __forceinline__ void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;\n\tgriddepcontrol.launch_dependents;" ::: "memory");
#endif
}
