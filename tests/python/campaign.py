"""Runs many random programs against NumPy, and prints each failure, shrunk, and the totals.

    python tests/python/campaign.py DEVICE COUNT [FIRST_SEED] [OPTION]

The seed alone decides a program and its configuration, so a count of 1 repeats one. They run in a
worker process, and a new worker takes over when one crashes or hangs.
"""

import argparse
import collections
import faulthandler
import multiprocessing
import os
import sys
import time
import traceback

# Each configuration keeps its own plans, and the double maps memory for each of their kernels. So a
# worker is replaced long before it has as many mappings as Linux allows.
PROGRAMS_A_WORKER = 500
SECONDS_A_PROGRAM = 600
REPORT_EVERY = 1_000


def work(results, seeds, interprets, finder):
    """Sends what is wrong with each seed's program, or `None`."""
    import differential

    faulthandler.enable()
    find = getattr(differential, finder or "find_disagreement")
    for seed in seeds:
        faulthandler.dump_traceback_later(SECONDS_A_PROGRAM, exit=True)
        try:
            results.send(find(seed, *differential.configuration_of(seed, interprets)))
        except Exception:
            results.send(f"seed {seed}: the generator failed\n{traceback.format_exc()}")


def work_aloud(results, seed, interprets):
    """Sends the program's settings, and then each line before it runs."""
    from differential import configuration_of, find_disagreement

    faulthandler.dump_traceback_later(SECONDS_A_PROGRAM, exit=True)
    scale, settings = configuration_of(seed, interprets)
    results.send(settings)
    find_disagreement(seed, scale, settings, before_each=results.send)


def work_again(results, lines, settings):
    from differential import replay

    faulthandler.dump_traceback_later(SECONDS_A_PROGRAM, exit=True)
    try:
        replay("\n".join(lines), **settings)
    except Exception as error:
        results.send(str(error))


class Worker:
    """A process that runs `function(results, *arguments)`. Iterating gives what that sends."""

    def __init__(self, function, *arguments):
        context = multiprocessing.get_context("spawn")
        self.results, sender = context.Pipe(duplex=False)
        self.process = context.Process(target=function, args=(sender, *arguments), daemon=True)
        self.process.start()
        sender.close()

    def __iter__(self):
        try:
            while True:
                yield self.results.recv()
        except EOFError:
            self.process.join()

    def ending(self):
        """Its exit code, which is minus the signal that killed it."""
        collections.deque(self, maxlen=0)
        return self.process.exitcode


def describe_crash(seed, interprets, ending):
    from differential.run import script, without_needless

    report = f"seed {seed}: the process ended with code {ending}"
    alone = Worker(work_aloud, seed, interprets)
    settings, *lines = alone
    if alone.ending() == 0:
        return f"{report}, but not when it ran that program alone"
    if ending < 0:
        lines = without_needless(lines, lambda x: Worker(work_again, x, settings).ending() < 0)
    return f"{report}\n\n{script(lines, settings)}"


def outcomes(seeds, interprets, finder):
    """For each seed, what became of its program and the report on that."""
    while seeds:
        worker = Worker(work, share := seeds[:PROGRAMS_A_WORKER], interprets, finder)
        for report in worker:
            yield "disagreed" if report else "agreed", report
            seeds = seeds[1:]
        if seeds.start < share.stop:
            brief = f"seed {seeds.start}: the process ended with code {worker.ending()}"
            yield (
                "crashed",
                brief if finder else describe_crash(seeds.start, interprets, worker.ending()),
            )
            seeds = seeds[1:]
        elif worker.ending() != 0:
            sys.exit(f"The worker for {share} ended with code {worker.ending()} after its last.")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("device")
    parser.add_argument("count", type=int)
    parser.add_argument("first_seed", type=int, nargs="?", default=10_000_000)
    parser.add_argument("--interpret", action="store_true", help="spare the CPU's kernels LLVM")
    for flag, finder, meaning in [
        ("--traced", "find_traced_disagreement", "run them under jit and vmap"),
        ("--derivatives", "find_wrong_derivative", "differentiate smooth ones"),
    ]:
        parser.add_argument(flag, dest="finder", action="store_const", const=finder, help=meaning)
    arguments = parser.parse_args()
    os.environ["FUSILE_DEVICE"] = arguments.device
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

    first, count = arguments.first_seed, arguments.count
    totals, start = dict.fromkeys(["agreed", "disagreed", "crashed"], 0), time.monotonic()
    campaign = outcomes(range(first, first + count), arguments.interpret, arguments.finder)
    for done, (outcome, report) in enumerate(campaign, 1):
        totals[outcome] += 1
        if report:
            print(f"FAILED {report}\n", flush=True)
        if done % REPORT_EVERY == 0 or done == count:
            summary = ", ".join(f"{total} {name}" for name, total in totals.items())
            rate = done / (time.monotonic() - start)
            seeds = f"seeds {first} to {first + done - 1}"
            print(f"{arguments.device}, {seeds}: {summary}; {rate:.1f} a second", flush=True)
    sys.exit(totals["agreed"] < count)


if __name__ == "__main__":
    main()
