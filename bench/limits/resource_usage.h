// The resource usage of the calling operating-system process.
#pragma once

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "process.h"

static double read_status_field(const char* name) {
  FILE* status = fopen("/proc/self/status", "r");
  for (char line[256]; status && fgets(line, sizeof line, status);) {
    if (strncmp(line, name, strlen(name)) != 0) continue;
    fclose(status);
    return strtod(line + strlen(name), NULL);
  }
  fail("no %s in /proc/self/status", name);
}

static double get_resident_bytes(void) { return 1024 * read_status_field("VmRSS:"); }

static double get_peak_resident_bytes(void) { return 1024 * read_status_field("VmHWM:"); }

/// Resets the value of get_peak_resident_bytes().
static void reset_peak_resident_bytes(void) {
  FILE* file = fopen("/proc/self/clear_refs", "w");
  if (!file || fputs("5", file) < 0 || fclose(file) != 0)
    fail("cannot write /proc/self/clear_refs");
}

static double count_threads(void) { return read_status_field("Threads:"); }

static double count_file_descriptors(void) {
  DIR* directory = opendir("/proc/self/fd");
  if (!directory) fail("cannot list /proc/self/fd");
  int count = 0;
  while (readdir(directory)) ++count;
  closedir(directory);
  return count;
}

static double get_cpu_seconds(void) { return (double)clock() / CLOCKS_PER_SEC; }
