"""python -m benchmarks [NAME...]"""

import sys
import tempfile
from importlib import import_module
from pathlib import Path

USUAL = ("chm", "ground", "features", "parcels", "crops")

for name in sys.argv[1:] or USUAL:
    print(f"\n## {name}\n", flush=True)
    with tempfile.TemporaryDirectory(prefix="uavcrop-bench-") as folder:
        import_module(f"benchmarks.{name}").run(Path(folder))
