# Calls that last under a microsecond, from callers whose frames have the same size and so take the same address.
import sys
import time


def first(x): return x + 1
def second(x): return x + 2
def calls_first(x): return first(x) + first(x)
def calls_second(x): return second(x) + second(x)


def calls_none(x):
    for x in range(6): pass


def items():
    for x in range(8): yield first(x)


def descend(depth): return descend(depth - 1) if depth else turns()


def turns():
    end = time.thread_time() + 1
    while time.thread_time() < end:
        for x in range(200):
            calls_first(x)
            calls_none(x)
            calls_second(x)
        for x in items(): pass


descend(int(sys.argv[1]))
