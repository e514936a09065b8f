#include <lpf/mpi.h>

const int LPF_MPI_AUTO_INITIALIZE = 0;
