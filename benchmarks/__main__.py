"""Measures every row of the performance page in one run, and exits 1 if one is out of bounds.

python -m benchmarks [ROW…]
"""

import sys
import time
from functools import cache
from typing import NamedTuple

from benchmarks import ascents, basilisk, bursts, coasting, growth, live_world, planning, scaling, startup
from perilune import matrix


class Row(NamedTuple):
    work: str
    figures: str
    value: float
    bound: float
    is_floor: bool = False

    @property
    def holds(self):
        return self.value >= self.bound if self.is_floor else self.value <= self.bound

    def __str__(self):
        verdict = f"{'at least' if self.is_floor else 'at most'} {self.bound:g}: {'ok' if self.holds else 'MISSED'}"
        return f"{self.work:<50}{self.value:8.2f}  {verdict:<22}{self.figures}"


peer = cache(basilisk.measure)


def coast():
    ours, theirs = coasting.measure(4096)
    each = [f"{1e6 * outcome.cpu_seconds / 4096:.1f} µs" for outcome in (ours, theirs)]
    figures = f"{each[0]} against {each[1]} a ship-day, within {ours.worst_miss:.2f} m"
    yield Row("4,096 ships coast, × heyoka", figures, ours.cpu_seconds / theirs.cpu_seconds, 1.5)


def ascend():
    ours, theirs = ascents.measure(2000), peer().per_hour
    figures = f"{1e3 * ours:.2f} ms against {1e3 * theirs:.2f} ms"
    yield Row("A guided ascent, × an hour's coast in Basilisk", figures, ours / theirs, 2)


def rendezvous():
    list(matrix.fly(matrix.cases(target_type="station", ship_class="fast_frigate"), processes=1))  # to warm the kernels
    start = time.perf_counter()
    flights = list(matrix.fly(matrix.cases()))
    seconds = time.perf_counter() - start
    if failed := [flight.name for flight in flights if flight.outcome != "completed"]:
        raise RuntimeError(f"these cases did not complete: {failed}")
    figures = f"{seconds:.1f} s, and {1e6 * peer().per_step:.1f} µs a step"
    yield Row("The matrix, in millions of Basilisk's steps", figures, seconds / peer().per_step / 1e6, 8)


def live():
    world = live_world.measure(100_000, 300)
    figures = f"{world.ticks} ticks of {1e3 * world.mean_tick_seconds:.0f} ms, {world.checkpoints} checkpoints"
    yield Row("Overruns of 100,000 live ships in 5 min", figures, world.overruns, 0)


def burst():
    outcome = bursts.measure(20_000)
    for ships, one in (("20", outcome.few_ships), ("20,000", outcome.many_ships)):
        yield Row(f"Orders a second, of 20,000 to {ships} ships", "", one.per_second, 1_000, is_floor=True)
        yield Row("  Those that failed", "", one.failed, 0)
        yield Row("  Seconds for another owner's slowest order", "", one.slowest_other, 0.5)
        yield Row("  Seconds for which the longest tick was late", "", one.longest_delay, 0.2)
    figures = f"each of the 500 has {outcome.telemetry.heavy:.1f}"
    yield Row("Frames a second, beside a follower of 500 ships", figures, outcome.telemetry.bystander, 9, is_floor=True)


def plan():
    outcome = planning.measure()
    figures = f"all were planned in {outcome.seconds:.0f} s"
    yield Row("Seconds for which 100 costly orders hold the clock", figures, outcome.longest_stand, 0.5)


def workers():
    pair = scaling.measure()
    figures = f"{pair.shared.seconds:.1f} s against {pair.alone.seconds:.1f} s; {pair.flight_speedup:.2f} in flight"
    figures += f", and {pair.ceiling:.2f} for separate halves"
    yield Row("Speed-up of the guided fleet with --workers 2", figures, pair.speedup, 1.3, is_floor=True)


def grow():
    few, many, each = growth.measure(10_000, 100_000)
    figures = f"{many.cpu_seconds:.2f} s against {few.cpu_seconds:.2f} s"
    yield Row("100,000 ships, × the time of 10,000", figures, many.cpu_seconds / few.cpu_seconds, 12)
    yield Row("KB of memory per added ship", f"{many.peak_bytes / 1e6:.0f} MB in all", each / 1e3, 4)


def start():
    ours, imports = startup.warm()
    yield Row("apollo-ascent, × importing its libraries", f"{ours:.2f} s against {imports:.2f} s", ours / imports, 3)
    for example in ("apollo-ascent", "lunar-shuttle"):
        yield Row(f"Seconds for the first, compiling {example}", "", startup.cold(example), 60)


MEASURES = {
    measure.__name__: measure for measure in (coast, ascend, rendezvous, workers, grow, start, plan, burst, live)
}

if __name__ == "__main__":
    if strange := set(sys.argv[1:]) - set(MEASURES):
        sys.exit(f"there is no row {strange.pop()!r}; choose from {', '.join(MEASURES)}")
    missed = False
    for name in sys.argv[1:] or MEASURES:
        for row in MEASURES[name]():
            print(row, flush=True)
            missed |= not row.holds
    sys.exit(missed)
