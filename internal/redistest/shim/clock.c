/* Preloaded into a test server: adds to its clock the microseconds that the file
 * named by CLOCK_SHIFT holds, so that a test can move the clock while it runs. */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

static volatile int64_t *shift;

__attribute__((constructor)) static void map_shift(void) {
  shift = mmap(0, sizeof *shift, PROT_READ, MAP_SHARED, open(getenv("CLOCK_SHIFT"), O_RDONLY), 0);
}

int gettimeofday(struct timeval *tv, void *zone) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  int64_t micros = now.tv_sec * 1000000LL + now.tv_nsec / 1000 + (shift ? *shift : 0);
  tv->tv_sec = micros / 1000000;
  tv->tv_usec = micros % 1000000;
  return 0;
}
