import argparse
import json

from cache_chaos.run import run_chaos

parser = argparse.ArgumentParser(prog="cache_chaos", description="Inject faults into a cache.")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--faults", type=int, default=200)
options = parser.parse_args()
print(json.dumps(run_chaos(options.seed, options.faults), indent=2))
