# Without nvcc, the GPU cases are skipped.
all: work $(if $(shell command -v nvcc),gpu)

work: work.c
	$(CC) -O2 -o $@ work.c

gpu: gpu.cu
	nvcc -O2 -arch=native -o $@ gpu.cu
