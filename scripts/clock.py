"""Processor time, which other work on the machine disturbs less than the time on the clock."""

import resource


def processor_seconds() -> float:
    """The total of the child processes that have ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
