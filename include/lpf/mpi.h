/**
 * @file
 * Running sections inside an MPI program.
 */
#ifndef LPF_MPI_H
#define LPF_MPI_H

#include <lpf/core.h>
#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Who starts MPI under an MPI engine.
 *
 * By default (1) LPF does, before main, with MPI_THREAD_SERIALIZED. Only process 0 runs main; the
 * others serve its sections, and LPF finalises MPI when it exits.
 *
 * A program that defines `const int LPF_MPI_AUTO_INITIALIZE = 0;`, or runs under
 * `lpfrun -no-auto-init`, runs main on every process, calls MPI_Init and MPI_Finalize itself and
 * starts sections with lpf_hook(). LPF then uses only the communicators that it is given.
 */
extern const int LPF_MPI_AUTO_INITIALIZE;

/**
 * Makes the processes of @p comm a group for lpf_hook(), numbered by rank.
 *
 * Collective over @p comm, an intracommunicator. LPF works on a duplicate, so the program's own
 * traffic and error handlers are unaffected. Costs a few milliseconds, to measure g and l.
 *
 * @return LPF_ERR_FATAL if MPI is not running, or if one of the caller's LPF variables is invalid;
 * on every process if they differ in engine, version or settings, or one cannot start the engine.
 */
lpf_err_t lpf_mpi_initialize_with_mpicomm(MPI_Comm comm, lpf_init_t* init);

/**
 * lpf_tcp_initialize() of lpf/tcp.h: the processes may belong to any number of jobs. If the program
 * links MPI and has not started it, this does.
 */
lpf_err_t lpf_mpi_initialize_over_tcp(const char* server, const char* port, int timeout,
                                      lpf_pid_t pid, lpf_pid_t nprocs, lpf_init_t* init);

/** Frees @p init. Collective over its processes. It never finalises MPI, and may be omitted. */
lpf_err_t lpf_mpi_finalize(lpf_init_t init);

#ifdef __cplusplus
}
#endif

#endif
