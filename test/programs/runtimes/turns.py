# step0 to step29 run in turn, and later ones take the addresses of earlier ones.
import gc
for turn in range(30):
    space = {}
    exec(f"def step{turn}():\n  x = 0\n  for i in range(300000): x += i", space)
    space[f"step{turn}"]()
    space.clear()
    gc.collect()
