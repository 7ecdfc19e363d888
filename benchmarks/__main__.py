"""python -m benchmarks [NAME...]"""

import logging
import sys
import tempfile
from importlib import import_module
from pathlib import Path

USUAL = (
    *("chm", "ground", "heights", "random_farms", "features", "cover", "farmland", "wordings"),
    *("parcels", "parcel_speed", "parcel_sites", "look_alikes"),
    *("crops", "forest", "no_crop", "survey", "faults"),
    *("trial", "series", "cluster", "commands"),
)

logging.getLogger("uavcrop").setLevel(logging.ERROR)
for name in sys.argv[1:] or USUAL:
    print(f"\n## {name}\n", flush=True)
    with tempfile.TemporaryDirectory(prefix="uavcrop-bench-") as folder:
        import_module(f"benchmarks.{name}").run(Path(folder))
