/* Spends time in one part of the kernel: kernel-load KIND MILLISECONDS [FOLDER], by its own CPU clock. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static char block[16384];

static long must(long result) {
  if (result >= 0) return result;
  perror("kernel-load");
  exit(1);
}

static long cpu_milliseconds(void) {
  struct timespec now;
  must(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now));
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static long deadline;
static int has_time(void) { return cpu_milliseconds() < deadline; }

static int bound(int type, struct sockaddr_in *address) {
  int descriptor = must(socket(AF_INET, type, 0));
  socklen_t size = sizeof *address;
  *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  must(bind(descriptor, (struct sockaddr *)address, size));
  must(getsockname(descriptor, (struct sockaddr *)address, &size));
  return descriptor;
}

static void datagram(int descriptor, struct sockaddr_in *address) {
  must(sendto(descriptor, block, 512, 0, (struct sockaddr *)address, sizeof *address));
  must(recv(descriptor, block, 512, 0));
}

static void network(void) {
  struct sockaddr_in tcp, udp;
  int listener = bound(SOCK_STREAM, &tcp), datagrams = bound(SOCK_DGRAM, &udp), events = must(epoll_create1(0));
  must(listen(listener, 1));
  while (has_time()) {
    int client = must(socket(AF_INET, SOCK_STREAM, 0));
    must(connect(client, (struct sockaddr *)&tcp, sizeof tcp));
    int server = must(accept(listener, 0, 0));
    struct epoll_event event = {.events = EPOLLIN};
    must(epoll_ctl(events, EPOLL_CTL_ADD, server, &event));
    for (int i = 0; i < 4; i++) {
      must(write(client, block, sizeof block));
      must(epoll_wait(events, &event, 1, -1));
      must(recv(server, block, sizeof block, MSG_WAITALL));
      datagram(datagrams, &udp);
    }
    close(client);
    close(server);
  }
}

static void files(void) {
  for (int round = 0; has_time(); round++) {
    struct stat status;
    must(mkdir("folder", 0700));
    int file = must(open("folder/new", O_RDWR | O_CREAT, 0600));
    for (int i = 0; i < 4; i++) must(write(file, block, sizeof block));
    if (round % 16 == 0) must(fsync(file));
    must(pread(file, block, sizeof block, 0));
    char *mapped = mmap(0, sizeof block, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    memset(mapped, 1, sizeof block);
    munmap(mapped, sizeof block);
    close(file);
    must(rename("folder/new", "folder/old"));
    must(stat("folder/old", &status));
    must(unlink("folder/old"));
    must(rmdir("folder"));
  }
}

static void ignore(int number) { (void)number; }

/*
 * Reading into untouched memory makes the kernel itself take page faults. A child may end with its parent's sampling
 * timer and leave a fresh one, so a parent that forks more often than the timer fires is never sampled.
 */
static void processes(void) {
  int zeros = must(open("/dev/zero", O_RDONLY));
  signal(SIGUSR1, ignore);
  while (has_time()) {
    for (long next_fork = cpu_milliseconds() + 4; cpu_milliseconds() < next_fork;) {
      char *fresh = mmap(0, 1 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      must(read(zeros, fresh, 1 << 16));
      munmap(fresh, 1 << 16);
      raise(SIGUSR1);
    }
    if (must(fork()) == 0) _exit(0);
    wait(0);
  }
}

/* A socket filter that calls a helper over and over, and accepts every packet. */
static int filter(const char *name) {
  enum { CALLS = 400 };
  struct bpf_insn code[CALLS + 2];
  for (int i = 0; i < CALLS; i++) code[i] = (struct bpf_insn){.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_get_prandom_u32};
  code[CALLS] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 0xffff};
  code[CALLS + 1] = (struct bpf_insn){.code = BPF_JMP | BPF_EXIT};
  union bpf_attr program = {
      .prog_type = BPF_PROG_TYPE_SOCKET_FILTER, .insn_cnt = CALLS + 2, .insns = (uintptr_t)code, .license = (uintptr_t) "MIT"};
  strcpy(program.prog_name, name);
  return must(syscall(SYS_bpf, BPF_PROG_LOAD, &program, sizeof program));
}

__attribute__((noinline)) static void filtered(const char *name) {
  struct sockaddr_in udp;
  int datagrams = bound(SOCK_DGRAM, &udp), program = filter(name);
  must(setsockopt(datagrams, SOL_SOCKET, SO_ATTACH_BPF, &program, sizeof program));
  while (has_time()) datagram(datagrams, &udp);
  close(datagrams);
  close(program);
}

int main(int count, char **words) {
  if (count < 3) return 2;
  deadline = cpu_milliseconds() + atoi(words[2]);
  if (count > 3) must(chdir(words[3]));
  if (!strcmp(words[1], "network")) network();
  else if (!strcmp(words[1], "files")) files();
  else if (!strcmp(words[1], "processes")) processes();
  else filtered(words[1]);
}
