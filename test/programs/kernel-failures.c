/* kernel-failures SYSCALL: makes that system call fail in several ways, for a test guest's root user. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define CASE __attribute__((noinline)) static void

static void become_nobody(void) {
  if (setgid(65534) || setuid(65534)) abort();
}

static struct sockaddr *loopback(int port, unsigned address) {
  static struct sockaddr_in place = {AF_INET};
  place.sin_port = htons(port);
  place.sin_addr.s_addr = htonl(address);
  return (struct sockaddr *)&place;
}

CASE open_files(void) {
  close(open("/tmp/private", O_WRONLY | O_CREAT, 0600));
  open("/tmp/private", O_WRONLY | O_CREAT | O_EXCL, 0600);
  open("/tmp/absent", O_RDONLY);
  open("/tmp/private/below", O_RDONLY);
  open("/tmp", O_WRONLY);
  open("/proc/self/absent", O_RDONLY);
  open((char *)1, O_RDONLY);
  become_nobody();
  open("/tmp/private", O_RDONLY);
}

CASE truncate_files(void) {
  int ends[2], writable = open("/tmp/sized", O_RDWR | O_CREAT, 0600), readable = open("/tmp/sized", O_RDONLY);
  if (pipe(ends)) abort();
  ftruncate(writable, 10);
  ftruncate(readable, 10);
  ftruncate(writable, 20);
  ftruncate(ends[1], 10);
  int sealed = memfd_create("sealed", MFD_ALLOW_SEALING);
  fcntl(sealed, F_ADD_SEALS, F_SEAL_GROW);
  ftruncate(sealed, 10);
}

CASE bind_ports(void) {
  int first = socket(AF_INET, SOCK_STREAM, 0), second = socket(AF_INET, SOCK_STREAM, 0);
  bind(first, loopback(4000, INADDR_LOOPBACK), sizeof(struct sockaddr_in));
  bind(second, loopback(4000, INADDR_LOOPBACK), sizeof(struct sockaddr_in));
  struct sockaddr_un taken = {AF_UNIX, "/tmp"};
  bind(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr *)&taken, sizeof taken);
  become_nobody();
  bind(second, loopback(80, INADDR_LOOPBACK), sizeof(struct sockaddr_in));
}

CASE write_files(void) {
  int ends[2];
  signal(SIGPIPE, SIG_IGN);
  if (pipe(ends)) abort();
  close(ends[0]);
  write(ends[1], "x", 1);
  write(open("/dev/full", O_WRONLY), "x", 1);
  write(open("/dev/null", O_RDONLY), "x", 1);
  write(socket(AF_INET, SOCK_DGRAM, 0), "x", 1);
}

CASE set_options(void) {
  int one = 1, stream = socket(AF_INET, SOCK_STREAM, 0);
  setsockopt(stream, IPPROTO_TCP, TCP_NODELAY, &one, sizeof one);
  setsockopt(stream, IPPROTO_TCP, 9999, &one, sizeof one);
}

static void *signal_others(void *unused) {
  for (int round = 0; round < 50; round++) {
    kill(1, 0);
    kill(getpid(), 0);
    kill(4000000, 0);
  }
  return unused;
}

/* In two threads and a child at once. */
CASE send_signals(void) {
  pthread_t thread;
  become_nobody();
  pid_t child = fork();
  if (child) pthread_create(&thread, NULL, signal_others, NULL);
  signal_others(NULL);
  if (!child) _exit(0);
  pthread_join(thread, NULL);
  wait(NULL);
}

CASE signal_when_told(void) {
  become_nobody();
  while (access("/tmp/go", F_OK)) usleep(100000);
  kill(1, 0);
}

static void refuse_perf_events(int action) {
  struct sock_filter program[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, action),
  };
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, program})) abort();
}

static void on_signal(int number) { (void)number; }

CASE open_events(void) {
  struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE, .size = sizeof event};
  become_nobody();
  syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
  refuse_perf_events(SECCOMP_RET_ERRNO | EPERM);
  syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
  signal(SIGSYS, on_signal);
  refuse_perf_events(SECCOMP_RET_TRAP);
  syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
}

int main(int count, char **words) {
  const char *wanted = count > 1 ? words[1] : "";
  if (!strcmp(wanted, "openat")) open_files();
  else if (!strcmp(wanted, "ftruncate")) truncate_files();
  else if (!strcmp(wanted, "bind")) bind_ports();
  else if (!strcmp(wanted, "write")) write_files();
  else if (!strcmp(wanted, "setsockopt")) set_options();
  else if (!strcmp(wanted, "kill")) send_signals();
  else if (!strcmp(wanted, "wait-then-kill")) signal_when_told();
  else if (!strcmp(wanted, "perf_event_open")) open_events();
  else return 2;
  return 0;
}
