import argparse
import sys

from soak.gauges import grown, thirds
from soak.run import soak

parser = argparse.ArgumentParser(prog="soak", description="Watch for leaks over many epochs.")
parser.add_argument("--minutes", type=float, default=30)
parser.add_argument("--share", type=float, default=1, help="of one core, to use at most")
options = parser.parse_args()
samples = []
for sample in soak(60 * options.minutes, options.share):
    print(sample, flush=True)
    samples.append(sample)
print(f"{len(samples)} rounds; first and last third: {thirds(samples)}")
if leaks := grown(samples):
    sys.exit(f"these grew: {leaks}")
