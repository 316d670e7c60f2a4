"""Other vendors' GPUs by chip, as Mesa's drivers describe them.

`python -m benchmarks.other_gpus --record` rewrites the file beside this one.
"""

from benchmarks.other_gpus import records

RECORDED = records.load()
