/* Processes that no launcher started join for one section, and then continue independently:

     for pid in 0 1 2; do ./join localhost 7700 $pid 3 & done; wait */
#include <lpf/collectives.h>
#include <lpf/tcp.h>
#include <stdio.h>
#include <stdlib.h>

static void reduce_sum(size_t n, const void* array, void* value) {
  for (size_t i = 0; i < n; ++i) *(unsigned*)value += ((const unsigned*)array)[i];
}

static void allreduce_sum(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  lpf_memslot_t slot;
  lpf_coll_t coll;
  lpf_resize_memory_register(ctx, 2);
  lpf_resize_message_queue(ctx, 2 * (size_t)nprocs);
  lpf_sync(ctx, LPF_SYNC_DEFAULT);
  lpf_register_local(ctx, args.output, args.output_size, &slot);
  if (lpf_collectives_init(ctx, pid, nprocs, 1, args.output_size, 0, &coll) != LPF_SUCCESS) return;
  lpf_allreduce(coll, args.output, slot, args.output_size, reduce_sum);
  lpf_sync(ctx, LPF_SYNC_DEFAULT);
  lpf_collectives_destroy(coll);
  lpf_deregister(ctx, slot);
}

int main(int argc, char** argv) {
  lpf_pid_t pid = 0, nprocs = 0;
  if (argc != 5 || sscanf(argv[3], "%u", &pid) != 1 || sscanf(argv[4], "%u", &nprocs) != 1) {
    fputs("usage: join SERVER PORT PID NPROCS\n", stderr);
    return EXIT_FAILURE;
  }
  lpf_init_t init = LPF_INIT_NONE;
  if (lpf_tcp_initialize(argv[1], argv[2], 30000, pid, nprocs, &init) != LPF_SUCCESS)
    return EXIT_FAILURE;
  unsigned sum = pid + 1;
  const lpf_err_t result =
      lpf_hook(init, allreduce_sum, (lpf_args_t){.output = &sum, .output_size = sizeof sum});
  lpf_tcp_finalize(init);
  if (result == LPF_SUCCESS) printf("process %u goes on with the sum %u\n", pid, sum);
  return result;
}
