"""Eight writers, a compactor and delta-rs race on one dataset in S3."""

from concurrent.futures import ThreadPoolExecutor

from stress.race import race

MODES = ("rewrite", "deletion-vectors")


def test_every_merge_counts_once(url, long):
    def run(mode):
        return race(f"{url}/{mode}", merges=25 if long else 2, write_mode=mode, rival_pause=1)

    # A race mostly waits, so the two run side by side.
    with ThreadPoolExecutor() as pool:
        for mode, outcome in zip(MODES, pool.map(run, MODES), strict=True):
            print(mode, outcome)
