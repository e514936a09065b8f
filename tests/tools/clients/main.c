/* client [ACTION [NUMBER]]: the actions of run_job, or "return" (NUMBER is the status), "read"
   (counts the bytes of the input) or "checkpoint" (waits for signal NUMBER before the section). */

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "job.h"

static volatile sig_atomic_t received_signal;

static void record_signal(int number) { received_signal = number; }

static void wait_for_signal(int number) {
  signal(number, record_signal);
  puts("ready");
  fflush(stdout);
  while (received_signal == 0) usleep(1000);
  usleep(200000);
}

int main(int argc, char** argv) {
  const char* action = argc > 1 ? argv[1] : "";
  const int number = argc > 2 ? atoi(argv[2]) : 0;
  if (strcmp(action, "checkpoint") == 0) wait_for_signal(number);
  if (run_job(action, number) != 0) return 99;
  if (strcmp(action, "read") == 0) {
    size_t bytes = 0;
    while (getchar() != EOF) ++bytes;
    printf("%zu bytes\n", bytes);
  }
  return strcmp(action, "return") == 0 ? number : 0;
}
