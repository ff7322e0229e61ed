/* Preloaded into a test server, so that a test can move its clock while it runs.
 * The file named by CLOCK_SHIFT holds two numbers of microseconds: what to add to
 * the clock and, unless it is 0, a time at which the clock stands still. */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

static volatile int64_t *shift;

__attribute__((constructor)) static void map_shift(void) {
  shift = mmap(0, 2 * sizeof *shift, PROT_READ, MAP_SHARED, open(getenv("CLOCK_SHIFT"), O_RDONLY), 0);
}

int gettimeofday(struct timeval *tv, void *zone) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  int64_t micros = now.tv_sec * 1000000LL + now.tv_nsec / 1000 + (shift ? *shift : 0);
  if (shift && shift[1]) micros = shift[1];
  tv->tv_sec = micros / 1000000;
  tv->tv_usec = micros % 1000000;
  return 0;
}
