/* Without bsp_init, every process runs main. */
#include <bsp/bsp.h>
#include <stdio.h>

int main(int argc, char** argv) {
  bsp_begin(bsp_nprocs());
  bsp_nprocs_t count = 0;
  if (argc == 2) bsp_send(0, NULL, argv[1], 1);
  bsp_sync();
  bsp_qsize(&count, NULL);
  bsp_end();
  printf("%d processes received %s\n", count, argv[argc - 1]);
  return 0;
}
