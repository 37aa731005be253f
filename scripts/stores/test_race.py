"""Several writers, a compactor and delta-rs race on one dataset in each store."""

from concurrent.futures import ThreadPoolExecutor

from stress.race import add_with_delta_rs, race

MODES = ("rewrite", "deletion-vectors")


def test_every_merge_counts_once(cloud, url, long):
    def run(mode):
        # delta-rs cannot write to Google's emulator, but reads the outcome there too.
        rival = None if cloud.scheme == "gs" else add_with_delta_rs
        size = {"writers": 8, "merges": 25} if long else {"writers": 4, "merges": 2}
        return race(f"{url}/{mode}", **size, write_mode=mode, rival=rival, rival_pause=1)

    # A race mostly waits, so the two run side by side.
    with ThreadPoolExecutor() as pool:
        for mode, outcome in zip(MODES, pool.map(run, MODES), strict=True):
            print(mode, outcome)
