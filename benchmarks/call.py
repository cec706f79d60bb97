"""evalcli from Python, on DataFrames that pandas has read: `python call.py STEM`."""

import json
import sys

from peers import EPSILON, read_with_pandas

import evalcli

train, test = read_with_pandas(sys.argv[1], ["y"])
report = evalcli.evaluate(train=train, test=test, loss=["rmse", "mae", "mae_eps"], epsilon=EPSILON)
print(json.dumps(report.to_dict()))
