# Two callers with frames of one size take turns at a short function. The native function that it calls shows which.
import itertools
import sys
import time
import zlib

DATA = bytes(4000)


def shared(checksum, turns):
    for _ in itertools.repeat(None, turns): checksum(DATA)


def by_crc(turns): return shared(zlib.crc32, turns)
def by_adler(turns): return shared(zlib.adler32, turns)


end = time.thread_time() + float(sys.argv[1])
turns = int(sys.argv[2])
while time.thread_time() < end:
    for _ in range(10):
        by_crc(3 * turns)
        by_adler(turns)
