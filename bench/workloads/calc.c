/* Parses and evaluates random expressions: recursion, tail calls, function pointers, malloc and qsort. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEEP __attribute__((noinline))

typedef struct Node {
  long (*apply)(long, long);
  struct Node *left, *right;
  long value;
} Node;

KEEP static long add(long a, long b) { return a + b; }
KEEP static long mix(long a, long b) { return (a * 31 + b) % 1000003; }
KEEP static long gcd(long a, long b) {
  while (b) {
    long rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

KEEP static unsigned next(unsigned *seed) { return (*seed = *seed * 1103515245 + 12345) >> 16; }

KEEP static char *write_expression(char *at, int depth, unsigned *seed) {
  if (depth == 0 || next(seed) % 9 == 0) return at + sprintf(at, "%u", next(seed));
  *at++ = '(';
  at = write_expression(at, depth - 1, seed);
  *at++ = "+*&"[next(seed) % 3];
  at = write_expression(at, depth - 1, seed);
  *at++ = ')';
  return at;
}

KEEP static Node *node(long (*apply)(long, long), Node *left, Node *right, long value) {
  Node *made = malloc(sizeof *made);
  *made = (Node){apply, left, right, value};
  return made;
}

KEEP static Node *parse(char **at) {
  if (**at != '(') return node(0, 0, 0, strtol(*at, at, 10));
  ++*at;
  Node *left = parse(at);
  char sign = *(*at)++;
  Node *right = parse(at);
  ++*at;
  return node(sign == '+' ? add : sign == '*' ? mix : gcd, left, right, 0);
}

KEEP static long evaluate(const Node *tree) {
  return tree->apply ? tree->apply(evaluate(tree->left), evaluate(tree->right)) : tree->value;
}

KEEP static long checksum(const char *text) {
  long sum = 0;
  for (size_t i = 0, length = strlen(text); i < length; i++) sum = mix(sum, text[i]);
  return sum;
}

KEEP static void release(Node *tree) {
  if (tree->apply) {
    release(tree->left);
    release(tree->right);
  }
  free(tree);
}

static int ascending(const void *a, const void *b) { return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b); }

static void *work(void *rounds) {
  char *text = calloc(1, 1 << 16);
  long results[64];
  unsigned seed = 1;
  for (long round = 0; round < (long)rounds; round++) {
    *write_expression(text, 10, &seed) = 0;
    char *at = text;
    Node *tree = parse(&at);
    for (int i = 0; i < 16; i++) results[(round * 16 + i) % 64] = evaluate(tree) + checksum(text + i);
    if (round > 4) qsort(results, 64, sizeof *results, ascending);
    release(tree);
  }
  return text;
}

int main(int count, char **args) {
  void *rounds = (void *)(count > 1 ? atol(args[1]) : 1200);
  pthread_t other;
  pthread_create(&other, 0, work, rounds);
  work(rounds);
  return pthread_join(other, 0);
}
