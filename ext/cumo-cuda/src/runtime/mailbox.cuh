// Four bytes travel in one store with the number of their letter, so the host needs no fence to know that they are new.
extern "C" __global__ void post(const unsigned char *bytes, size_t len, volatile unsigned long long *slots, unsigned int letter) {
  await_earlier_kernels();
  unsigned int word = 0;
  for (unsigned int i = 0; i < 4; ++i) if (4 * threadIdx.x + i < len) word |= bytes[4 * threadIdx.x + i] << 8 * i;
  slots[threadIdx.x] = (unsigned long long)letter << 32 | word;
}
