# Calls: serve > handle > parse > scan, handle > index > mix, handle > order. Argument: requests to serve.
import sys

try:
    import numpy
except ImportError:
    numpy = None


def scan(seed):
    for step in range(3000):
        seed = (seed * 31 + step) & 0xFFFFFF
    return seed


def parse(seed):
    return scan(seed) + scan(seed + 1)


def mix(seed):
    return len({f"k{seed + step}": step for step in range(40)})


def index(seed):
    total = 0
    for step in range(60):
        total += mix(seed + step)
    return total


def order(seed):
    if not numpy:
        return sorted([step * (7919 + seed) % 10007 for step in range(3000)])[0]
    return int(numpy.sort(numpy.arange(40000) * (7919 + seed) % 10007)[0])


def handle(seed):
    return parse(seed) + index(seed) + order(seed)


def serve(requests):
    total = 0
    for seed in range(requests):
        total += handle(seed)
    return total


print(serve(int(sys.argv[1])))
