# Prints the line tables of some of the standard library, with the lines that Python itself reads from them.
import argparse
import json


def codes(code):
    yield code
    for constant in code.co_consts:
        if hasattr(constant, "co_code"): yield from codes(constant)


module = compile(open(argparse.__file__).read(), "argparse.py", "exec")
print(json.dumps([[code.co_linetable.hex(), code.co_firstlineno, list(code.co_lines())] for code in codes(module)]))
