/* inner_product [N]: the sum of the first N squares, as the inner product of (1, ..., N) with
   itself. A classic BSPlib program: bspcc inner_product.c && bsprun ./a.out 1000 */
#include <bsp.h>
#include <stdio.h>
#include <stdlib.h>

static long length = 1000000;

static void compute_inner_product(void) {
  bsp_begin(bsp_nprocs());
  const int p = bsp_nprocs(), s = bsp_pid();
  long n = length;
  double* sums = calloc((size_t)p, sizeof *sums);
  if (sums == NULL) bsp_abort("out of memory\n");
  bsp_push_reg(&n, sizeof n);
  bsp_push_reg(sums, p * (int)sizeof *sums);
  bsp_sync();

  /* Only process 0 has seen the command line. */
  bsp_get(0, &n, 0, &n, sizeof n);
  bsp_sync();

  double sum = 0;
  for (long i = s + 1; i <= n; i += p) sum += (double)i * (double)i;
  bsp_put(0, &sum, sums, s * (int)sizeof sum, sizeof sum);
  bsp_sync();

  for (int t = 1; t < p; ++t) sums[0] += sums[t];
  if (s == 0) printf("%.0f\n", sums[0]);
  bsp_pop_reg(sums);
  bsp_pop_reg(&n);
  free(sums);
  bsp_end();
}

int main(int argc, char** argv) {
  bsp_init(compute_inner_product, argc, argv);
  char* end = "";
  if (argc > 1) length = strtol(argv[1], &end, 10);
  if (argc > 2 || *end != '\0' || length < 1) {
    fputs("usage: inner_product [N], with a whole number N of at least 1\n", stderr);
    return EXIT_FAILURE;
  }
  compute_inner_product();
  return EXIT_SUCCESS;
}
