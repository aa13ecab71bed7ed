# Kinds of call, each in turn for a fixed CPU time. A line `# a > b c` says that a calls only b and c of this file.
import asyncio
import contextlib
import functools
import sys
import time

# <module> > repeat
# repeat > pipeline delegating summing awaiting comprehending decorated sorting objects raising recursing managing


# pipeline > squares
# squares > evens square
# evens > numbers
def numbers():
    for n in range(500): yield n
def evens(source):
    for n in source:
        if n % 2 == 0: yield n
def square(n): return n * n
def squares(source):
    for n in source: yield square(n)
def pipeline():
    for n in squares(evens(numbers())): pass


# delegating > document
# document > walk_list
# walk_list > walk_dict
# walk_dict > walk_list
def walk_list(depth):
    yield "["
    for n in range(2 if depth else 0): yield from walk_dict(depth - 1)
def walk_dict(depth):
    yield "{"
    for n in range(2): yield from walk_list(depth)
def document():
    yield from walk_list(3)
def delegating():
    for text in document(): pass


# summing > left right
# left > halve
# right > double
def halve(n): return n // 2
def double(n): return n * 2
def left():
    for n in range(100): yield halve(n)
def right():
    for n in range(100): yield double(n)
def summing(): return sum(left()) + max(right())


# awaiting > both reader writer
# reader > fetch
# fetch > decode
# writer > store
# store > encode
def decode():
    for n in range(300): pass
def encode():
    for n in range(300): pass
async def fetch():
    await asyncio.sleep(0)
    decode()
async def store():
    await asyncio.sleep(0)
    encode()
async def reader():
    for n in range(300): await fetch()
async def writer():
    for n in range(300): await store()
async def both(): await asyncio.gather(reader(), writer())
def awaiting(): asyncio.run(both())


# comprehending > <listcomp> <genexpr> cube
# <listcomp> > cube
# <genexpr> > negate
def cube(n): return n * n * n
def negate(n): return -n
def comprehending():
    cubes = [cube(n) for n in range(200)]
    return sum(negate(n) for n in cubes)


# decorated > buy sell
# buy > wrapper
# sell > wrapper
# wrapper > price cost
def logged(function):
    @functools.wraps(function)
    def wrapper(*args): return function(*args)
    return wrapper
@logged
def price(n):
    for n in range(20): pass
@logged
def cost(n):
    for n in range(20): pass
def buy(n): return price(n)
def sell(n): return cost(n)
def decorated():
    for n in range(100): buy(n), sell(n)


# sorting > by_name by_size
# by_name > name_of
# by_size > size_of
def name_of(n): return str(n)
def size_of(n): return n * 7 % 100
def by_name(): return sorted(range(200), key=name_of)
def by_size(): return sorted(range(200), key=size_of)
def sorting(): by_name(), by_size()


# objects > __init__ __add__ length __getitem__
# __add__ > __init__
class Vector:
    def __init__(self, x): self.x = x
    def __add__(self, other): return Vector(self.x + other.x)
    def __getitem__(self, index): return self.x * index
    @property
    def length(self): return abs(self.x)
def objects():
    for n in range(100):
        v = Vector(n) + Vector(1)
        v.length, v[2]


# raising > attempt
# attempt > fail recover
def fail(n): raise ValueError(n)
def recover(n): return n + 1
def attempt(n):
    try: fail(n)
    except ValueError: recover(n)
def raising():
    for n in range(100): attempt(n)


# recursing > fib
# fib > fib
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
def recursing(): fib(15)


# managing > guard inside
@contextlib.contextmanager
def guard():
    yield 1
def inside(n): return n + 1
def managing():
    for n in range(100):
        with guard(): inside(n)


def repeat(kind):
    end = time.thread_time() + float(sys.argv[1])
    while time.thread_time() < end: kind()


for kind in pipeline, delegating, summing, awaiting, comprehending, decorated, sorting, objects, raising, recursing, managing:
    repeat(kind)
