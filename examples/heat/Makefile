all: serial openmp cuda

serial: heat.c heat.h
	$(CC) -O3 -o $@ heat.c

openmp: heat.c heat.h
	$(CC) -O3 -fopenmp -o $@ heat.c

cuda: heat.cu heat.h
	nvcc -O3 -arch=native -o $@ heat.cu
