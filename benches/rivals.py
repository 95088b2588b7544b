#!/usr/bin/env python3
"""Times `geomon watch` beside DuckDB and Polars, each finding the same alerts in the same CSV file.

    pip install duckdb polars
    cargo build --release && benches/rivals.py target/release/geomon

The alert is a low correlation of departure and arrival delays over the last 60,000 flights. The rivals are timed
inside this process, once imported, and geomon from its start to its exit. Each may use every core.
"""

import argparse
import gzip
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import polars as pl

FLIGHTS = Path(__file__).resolve().parent.parent / "datasets" / "flights.csv.gz"
SITES = 10
# Rows are dealt to the sites in turn, so their windows together are the last so many rows of the file.
WINDOW = 60_000
THRESHOLD = 0.9
STATES = {True: "firing", False: "ok", None: "undefined"}


def write_input(path, copies):
    """Returns the number of rows."""
    with gzip.open(FLIGHTS) as flights:
        header = flights.readline()
        rows = flights.read()
    with path.open("wb") as file:
        file.write(header)
        for _ in range(copies):
            file.write(rows)
    return rows.count(b"\n") * copies


def with_geomon(binary, path):
    command = [binary, "watch", path, "--quiet", "--format=jsonl"]
    command += [f"--sites={SITES}", f"--window={WINDOW // SITES}", f"--from={WINDOW}"]
    command += [f"--when=corr(dep_delay, arr_delay) < {THRESHOLD}"]
    printed = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    return [(line["at"], line["state"]) for line in map(json.loads, printed.splitlines())]


def with_duckdb(path):
    query = f"""
        WITH numbered AS (SELECT row_number() OVER () AS tick, dep_delay, arr_delay FROM read_csv(?)),
        judged AS (
            SELECT tick, corr(dep_delay, arr_delay) OVER (ORDER BY tick ROWS {WINDOW - 1} PRECEDING) < {THRESHOLD} AS fires
            FROM numbered
        )
        SELECT tick, fires FROM judged WHERE tick >= {WINDOW}
        QUALIFY tick = {WINDOW} OR fires IS DISTINCT FROM lag(fires) OVER (ORDER BY tick)
        ORDER BY tick
    """
    return [(tick, STATES[fires]) for tick, fires in duckdb.execute(query, [str(path)]).fetchall()]


def with_polars(path):
    """A window's sum is the running sum less the running sum a window before. The delays are whole, so it is exact."""
    known = pl.all_horizontal(pl.col("dep_delay", "arr_delay").is_not_null())
    terms = pl.scan_csv(path).select(
        rows=known.cast(pl.Int64),
        x=(pl.col("dep_delay") * known).fill_null(0),
        y=(pl.col("arr_delay") * known).fill_null(0),
    )
    terms = terms.with_columns(xx=pl.col("x") * pl.col("x"), yy=pl.col("y") * pl.col("y"), xy=pl.col("x") * pl.col("y"))
    sums = terms.select((pl.all() - pl.all().shift(WINDOW, fill_value=0)).cum_sum().cast(pl.Float64))

    def comoment(a, b):
        return pl.col("rows") * pl.col(a + b) - pl.col(a) * pl.col(b)

    correlation = comoment("x", "y") / (comoment("x", "x") * comoment("y", "y")).sqrt()
    judged = sums.select(fires=correlation < THRESHOLD).with_row_index("tick", offset=1).slice(WINDOW - 1)
    changes = judged.filter(pl.col("fires").ne_missing(pl.col("fires").shift()))
    return [(tick, STATES[fires]) for tick, fires in changes.collect().iter_rows()]


def race(contestants, repeats):
    """Runs them in turn. Returns the alerts, and each one's seconds in each repeat but a first, which warms up."""
    seconds = {name: [] for name in contestants}
    expected = None
    for repeat in range(1 + repeats):
        for name, run in contestants.items():
            start = time.perf_counter()
            alerts = run()
            elapsed = time.perf_counter() - start
            if expected is None:
                expected = alerts
            if not alerts or alerts != expected:
                sys.exit(f"{name} gives {len(alerts)} alerts that are not geomon's first {len(expected)}")
            if repeat > 0:
                seconds[name].append(elapsed)
    return expected, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", help="a release build of geomon")
    parser.add_argument("--copies", type=int, default=10, help="how many times over the input holds the flights")
    parser.add_argument("--repeats", type=int, default=9)
    args = parser.parse_args()
    if args.copies < 1 or args.repeats < 1:
        parser.error("--copies and --repeats must be at least 1")

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "flights.csv"
        rows = write_input(path, args.copies)
        contestants = {
            "geomon": lambda: with_geomon(args.binary, path),
            f"DuckDB {duckdb.__version__}, by a window query": lambda: with_duckdb(path),
            f"Polars {pl.__version__}, by running sums": lambda: with_polars(path),
        }
        alerts, seconds = race(contestants, args.repeats)

    print(f"{rows:,} rows on {os.cpu_count()} cores; all give the same {len(alerts):,} lines.\n")
    print("| Contestant | Median seconds | geomon's speed over it: median | Least | Greatest |")
    print("|---|---|---|---|---|")
    for name, times in seconds.items():
        ratios = [theirs / ours for theirs, ours in zip(times, seconds["geomon"])]
        cells = [statistics.median(times), statistics.median(ratios), min(ratios), max(ratios)]
        print(f"| {name} | " + " | ".join(f"{cell:.2f}" for cell in cells) + " |")


if __name__ == "__main__":
    main()
