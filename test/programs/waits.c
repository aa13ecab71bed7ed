// Threads that wait in the way that argv[1] names. It prints what it measured of itself, as JSON in nanoseconds.
#define _GNU_SOURCE
#include <alloca.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NAMED __attribute__((noinline, noipa))
#define TIMED(sum, call) do { double start = now(); call; sum += now() - start; } while (0)

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, jobs = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t posted = PTHREAD_COND_INITIALIZER;
static int requests[2], replies[2];
static volatile long steps;
static char byte;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

static void send_on(int *pipe) { steps += write(pipe[1], &byte, 1); }
static int receive(int *pipe) { return read(pipe[0], &byte, 1); }
static void spin(double ns) { for (double end = now() + ns; now() < end;) steps++; }

static void print_schedstat(void) {
  double running, queued;
  steps += fscanf(fopen("/proc/thread-self/schedstat", "r"), "%lf %lf", &running, &queued);
  printf("{\"running\": %.0f, \"runnable\": %.0f}\n", running, queued);
}

NAMED void *next_job(void *unused) {
  pthread_mutex_lock(&jobs);
  for (;;) pthread_cond_wait(&posted, &jobs);
}

NAMED void update_table(void) {
  pthread_mutex_lock(&mutex);
  send_on(requests);
  usleep(30000);
  pthread_mutex_unlock(&mutex);
  steps++;
}

void *writer(void *unused) {
  for (;;) update_table(), receive(replies);
}

NAMED void read_table(void) { pthread_mutex_lock(&mutex); pthread_mutex_unlock(&mutex); steps++; }
NAMED void await_child(void) { steps += receive(replies); }
NAMED void answer_parent(void) { send_on(replies); steps++; }
NAMED void time_out(void) { steps += poll(0, 0, 50); }

NAMED void contend(void) {
  pthread_t thread;
  double locked = 0, piped = 0;
  if (fork() == 0) usleep(100000), answer_parent(), _exit(0);
  TIMED(piped, await_child());
  time_out();
  pthread_create(&thread, 0, next_job, 0);
  pthread_create(&thread, 0, writer, 0);
  for (int round = 0; round < 8; round++) {
    receive(requests);
    TIMED(locked, read_table());
    if (round < 7) send_on(replies);
  }
  printf("{\"read_table\": %.0f, \"await_child\": %.0f}\n", locked, piped);
}

// The replies to both take about as long, so only sampling can tell the two apart.
void *server(void *unused) {
  while (receive(requests) == 1) spin(20000), send_on(replies);
  return 0;
}
NAMED void ask_often(void) { send_on(requests); steps += receive(replies); }
NAMED void ask_seldom(void) { send_on(requests); steps += receive(replies); }
NAMED void rest(void) { usleep(200000); steps++; }

NAMED void flood(void) {
  pthread_t thread;
  double rested = 0;
  pthread_create(&thread, 0, server, 0);
  for (int burst = 0; burst < 3; burst++) {
    for (int round = 0; round < 8000; round++) round % 4 ? ask_often() : ask_seldom();
    TIMED(rested, rest());
  }
  printf("{\"rest\": %.0f}\n", rested);
  print_schedstat();
}

NAMED void tick(void) {
  for (int round = 0; round < 150; round++) usleep(1000), spin(100000);
  usleep(50000);
  print_schedstat();
}

NAMED void await_event(void) {
  struct epoll_event event;
  epoll_wait(epoll_create1(0), &event, 1, -1);
  // Stopping the thread, as a debugger does, would end the wait.
  if (steps >= 0) _exit(1);
}
NAMED void *in_varying_frame(void *size) { memset(alloca((long)size), (int)steps, (long)size); await_event(); return (void *)steps; }
NAMED void *listener(void *size) { in_varying_frame(size); steps++; return 0; }
NAMED void lock_twice(void) { pthread_mutex_lock(&mutex); pthread_mutex_lock(&mutex); steps++; }

NAMED void hang(void) {
  pthread_t thread;
  pthread_create(&thread, 0, listener, (void *)1000);
  lock_twice();
  steps++;
}

NAMED void after_exec(void) { double slept = 0; TIMED(slept, usleep(200000)); printf("{\"after_exec\": %.0f}\n", slept); }
void *start_again(void *self) { usleep(20000); execl(self, self, "again", (char *)0); return 0; }

int main(int argc, char **argv) {
  pthread_t thread;
  alarm(60);
  if (pipe(requests) || pipe(replies)) return 1;
  if (!strcmp(argv[1], "contend")) contend();
  if (!strcmp(argv[1], "flood")) flood();
  if (!strcmp(argv[1], "tick")) tick();
  if (!strcmp(argv[1], "hang")) hang();
  if (!strcmp(argv[1], "again")) after_exec();
  if (!strcmp(argv[1], "exec")) pthread_create(&thread, 0, start_again, argv[0]), pthread_join(thread, 0);
  return 0;
}
