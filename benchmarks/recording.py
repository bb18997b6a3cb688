"""What it costs to record a flight, to verify the recording and to report on it: python -m benchmarks.recording"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import perilune

_PROBES = {
    "name": "probe",
    "count": 10_000,
    "fuel": {"min": 0, "max": 300},
    "orbit": {"body": "Earth", "altitude": {"min": 4e5, "max": 9e5}, "inclination": {"min": 0, "max": 98}},
    "orders": [{"type": "burn", "delta_v": {"min": 10, "max": 60}, "at": {"true_anomaly": 180}}],
}
_SATELLITE = {"name": "sat", "orbit": {"body": "Earth", "altitude": 8e5, "inclination": 98}}
FLIGHTS = {
    "lunar-shuttle": "lunar-shuttle",
    "lunar-fleet": "lunar-fleet",
    "10,000 ships, a burn each": {"fleets": [_PROBES]},
    "30 days in low orbit": {"world": {"duration": "30 d"}, "ships": [_SATELLITE]},
}


def measure(scenario, folder):
    """CPU seconds to fly, to fly and record, to verify and to report; then the two files' sizes in MB."""
    file, page, seconds = folder / "flight.mcap", folder / "flight.html", []
    for work in (
        lambda: perilune.run(scenario),
        lambda: perilune.run(scenario, record=file),
        lambda: perilune.open_recording(file).verify(),
        lambda: perilune.open_recording(file).report(page),
    ):
        started = time.process_time()
        work()
        seconds.append(time.process_time() - started)
    return *seconds, file.stat().st_size / 1e6, page.stat().st_size / 1e6


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        measure("lunar-shuttle", Path(folder))  # loads the kernels
        print(
            f"{'':28}", *(f"{word:>10}" for word in ("fly s", "record s", "verify s", "report s", "file MB", "page MB"))
        )
        for name, scenario in FLIGHTS.items():
            print(f"{name:28}", *(f"{figure:10.2f}" for figure in measure(scenario, Path(folder))), flush=True)
