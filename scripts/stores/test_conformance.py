"""The suite of package blobtest, which every store must pass, against each server."""

import os
import subprocess

from stores.clouds import CLOUDS


def test_every_store_conforms():
    buckets = " ".join(f"{cloud.scheme}://bucket" for cloud in CLOUDS)
    command = [os.environ["CONFORMANCE"], "-test.run=^TestEmulatorsConform$", "-test.parallel=3", "-test.v"]
    done = subprocess.run(command, env=os.environ | {"MERGEINSERT_TEST_BUCKETS": buckets}, capture_output=True, text=True)
    assert done.returncode == 0 and "--- PASS: TestEmulatorsConform " in done.stdout, done.stdout + done.stderr
