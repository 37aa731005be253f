"""Eight writers, a compactor and delta-rs race on one dataset in S3."""

import pytest

from stress.race import race


@pytest.mark.parametrize("mode", ["rewrite", "deletion-vectors"])
def test_every_merge_counts_once(url, mode, long):
    print(race(url, merges=25 if long else 2, write_mode=mode, rival_pause=1))
