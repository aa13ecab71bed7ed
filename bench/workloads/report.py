# A day's log is made, parsed, summed and printed, mostly by the standard library and numpy. Argument: days.
import csv
import datetime
import difflib
import fractions
import io
import ipaddress
import json
import pprint
import random
import statistics
import sys
import textwrap
import urllib.parse

import numpy


def make_log(day):
    random.seed(day)
    text = io.StringIO()
    writer = csv.writer(text)
    for second in range(1500):
        query = urllib.parse.urlencode({"item": random.randrange(500), "note": f"a b/{second}"})
        when = datetime.datetime(2024, 1, 1) + datetime.timedelta(days=day, seconds=second)
        address = ipaddress.ip_address(random.getrandbits(32))
        writer.writerow([when.isoformat(" "), address, f"https://shop.example/cart?{query}", random.gauss(50, 9)])
    return text.getvalue()


def parse(row):
    when, address, url, took = row
    return {
        "hour": datetime.datetime.strptime(when, "%Y-%m-%d %H:%M:%S").hour,
        "private": ipaddress.ip_address(address).is_private,
        "query": urllib.parse.parse_qs(urllib.parse.urlsplit(url).query),
        "took": float(took),
    }


def summarize(requests):
    times = [request["took"] for request in requests]
    windows = [numpy.percentile(times[at : at + 50], [50, 99]).tolist() for at in range(0, len(times), 10)]
    exact = sum(fractions.Fraction(round(took), 7) for took in times)
    return {"spread": statistics.stdev(times), "windows": windows, "exact": str(exact)}


def render(requests, summary):
    lines = pprint.pformat(requests[:300]).splitlines()
    changes = list(difflib.unified_diff(lines[:400], lines[100:500]))
    return textwrap.fill(json.dumps([summary, changes], indent=1))


for day in range(int(sys.argv[1])):
    requests = [parse(row) for row in csv.reader(io.StringIO(make_log(day)))]
    render(requests, summarize(requests))
