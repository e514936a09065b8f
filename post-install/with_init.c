/* A textbook BSPlib program, in C and in C++. */
#include <bsp.h>
#include <stdio.h>

static void add_pids(void) {
  bsp_begin(bsp_nprocs());
  int pid = (int)bsp_pid();
  bsp_send(0, NULL, &pid, sizeof pid);
  bsp_sync();
  bsp_nprocs_t count = 0;
  bsp_qsize(&count, NULL);
  int sum = 0;
  for (bsp_nprocs_t i = 0; i < count; ++i) {
    bsp_move(&pid, sizeof pid);
    sum += pid;
  }
  if (bsp_pid() == 0) printf("%d processes, sum %d\n", (int)count, sum);
  bsp_end();
}

int main(int argc, char** argv) {
  bsp_init(add_pids, argc, argv);
  add_pids();
  return 0;
}
