# Takes turns at short calls and at a plain loop, and prints the CPU seconds of each.
import time


def add(x): return x + 1


def calls():
    for _ in range(300_000): add(add(0))


def loops():
    total = 0
    for step in range(500_000): total = (total + step) & 255


took = {calls: 0, loops: 0}
for _ in range(60):
    for phase in took:
        start = time.thread_time()
        phase()
        took[phase] += time.thread_time() - start
print(*took.values())
