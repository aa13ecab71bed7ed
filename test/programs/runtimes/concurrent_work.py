# One function runs in a forked child, in two threads, and under two coroutines that take turns.
import asyncio
import os
import threading


def spin(steps):
    total = 0
    for step in range(steps): total += step


def in_child(): spin(3000000)
def in_thread(): spin(1500000)


async def step_a():
    await asyncio.sleep(0)
    spin(600000)


async def step_b():
    await asyncio.sleep(0)
    spin(600000)


async def task_a():
    for _ in range(4): await step_a()


async def task_b():
    for _ in range(4): await step_b()


async def both(): await asyncio.gather(task_a(), task_b())


if os.fork() == 0:
    in_child()
    os._exit(0)
os.wait()
threads = [threading.Thread(target=in_thread) for _ in range(2)]
for thread in threads: thread.start()
for thread in threads: thread.join()
asyncio.run(both())
