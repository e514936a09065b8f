/* pending_mpi exec | mpicomm | tcp PORT | pthread FILE, on two ranks: at each kind of wait, one
 * rank is blocked in MPI until the other, which waits in LPF, progresses a receive. */
#include <lpf/mpi.h>
#include <lpf/pthread.h>
#include <lpf/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "job.h"

static char buffer[1 << 20];
static MPI_Request request = MPI_REQUEST_NULL;

static int get_rank(void) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

static void finish_receive(void) {
  MPI_Wait(&request, MPI_STATUS_IGNORE); /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker) */
}

static void start_receive(int receiver) {
  finish_receive();
  if (get_rank() == receiver)
    MPI_Irecv(buffer, sizeof buffer, MPI_CHAR, 1 - receiver, 0, MPI_COMM_WORLD, &request);
  MPI_Barrier(MPI_COMM_WORLD);
}

/* The delay lets the receiver leave MPI and go to sleep. */
static void send_after_delay(int receiver) {
  if (get_rank() == receiver) return;
  usleep(30000);
  MPI_Ssend(buffer, sizeof buffer, MPI_CHAR, receiver, 0, MPI_COMM_WORLD);
}

static void block_sender(int receiver) {
  start_receive(receiver);
  send_after_delay(receiver);
}

static void block_in_sync_and_at_end(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  (void)pid, (void)nprocs, (void)args;
  block_sender(0);
  SUCCEED(lpf_sync(ctx, LPF_SYNC_DEFAULT));
  block_sender(1);
}

static void block_in_nested_section(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  block_sender(1);
  SUCCEED(lpf_rehook(ctx, block_in_sync_and_at_end, args));
  block_in_sync_and_at_end(ctx, pid, nprocs, args);
  SUCCEED(lpf_sync(ctx, LPF_SYNC_DEFAULT));
  finish_receive();
}

static void leave_receive_pending(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  (void)ctx, (void)pid, (void)nprocs, (void)args;
  start_receive(1);
}

static void run_under_exec(void) {
  SUCCEED(lpf_exec(LPF_ROOT, 2, leave_receive_pending, LPF_NO_ARGS));
  send_after_delay(1);
  SUCCEED(lpf_exec(LPF_ROOT, 2, block_in_nested_section, LPF_NO_ARGS));
}

/* `port` is NULL for a group on MPI_COMM_WORLD. */
static void run_under_hook(const char* port) {
  for (int receiver = 0; receiver < 2; ++receiver) {
    lpf_init_t init = LPF_INIT_NONE;
    block_sender(receiver);
    SUCCEED(port != NULL ? lpf_tcp_initialize("localhost", port, 20000, get_rank(), 2, &init)
                         : lpf_mpi_initialize_with_mpicomm(MPI_COMM_WORLD, &init));
    SUCCEED(lpf_hook(init, block_in_nested_section, LPF_NO_ARGS));
    block_sender(receiver);
    SUCCEED(port != NULL ? lpf_tcp_finalize(init) : lpf_mpi_finalize(init));
  }
}

/* Rank 0 creates this file after each send, and the second thread of rank 1 waits for that. */
static const char* signal_path;

static void wait_for_send(void) {
  while (unlink(signal_path) != 0) usleep(1000);
}

static void delay_section_end(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  (void)ctx, (void)nprocs, (void)args;
  if (pid == 0) start_receive(1);
  if (pid == 1) wait_for_send();
}

static void* run_thread(void* is_second) {
  lpf_init_t init = LPF_INIT_NONE;
  if (is_second != NULL) wait_for_send();
  SUCCEED(lpf_pthread_initialize(is_second != NULL, 2, &init));
  SUCCEED(lpf_hook(init, delay_section_end, LPF_NO_ARGS));
  SUCCEED(lpf_pthread_finalize(init));
  return NULL;
}

static void run_on_threads(void) {
  if (get_rank() == 0) {
    for (int round = 0; round < 2; ++round) {
      block_sender(1);
      fclose(fopen(signal_path, "w"));
    }
    return;
  }
  pthread_t second;
  start_receive(1);
  REQUIRE(pthread_create(&second, NULL, run_thread, (void*)1) == 0);
  run_thread(NULL);
  pthread_join(second, NULL);
}

int main(int argc, char** argv) {
  if (strcmp(argv[1], "exec") == 0) {
    run_under_exec();
    return 0;
  }
  int level = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  if (strcmp(argv[1], "pthread") == 0) {
    signal_path = argv[2];
    run_on_threads();
  } else {
    run_under_hook(argv[2]);
  }
  finish_receive();
  return MPI_Finalize();
}
