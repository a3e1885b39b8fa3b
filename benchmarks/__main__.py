"""Every benchmark in turn: python -m benchmarks [DATA]

DATA is the folder of public datasets. With it, search quality is measured too, which takes hours.
"""

import subprocess
import sys

SPEED = [
    ["import_speed"],
    ["training_speed"],
    ["training_speed", "--float32"],
    ["paper_time"],
    ["server_speed"],
    ["evaluation_speed"],
    ["dashboard_speed"],
    ["shared_server"],
    ["stages_local"],
    ["stages_server"],
    ["cores"],
    ["features"],
    ["large_volumes"],
]
data = sys.argv[1:]
on_data = [[name, *data] for name in ("time_to_accuracy", "studies", "quality")]
for module, *options in SPEED + [["quality", *data, "--folds"], *on_data] * len(data):
    print(f"\n== {' '.join([module, *options])}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{module}", *options], check=True)
