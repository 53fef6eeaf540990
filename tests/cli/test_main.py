import os
import signal
import subprocess
import sys

# The signal arrives at a known moment: when the first labels have been written.
SCRIPT = """
import signal
from dsmeans.cli.main import main
from dsmeans.tables.labels import LabelWriter

add = LabelWriter.add
LabelWriter.add = lambda *given: (add(*given), signal.raise_signal(signal.SIGTERM))
main()
"""


def test_sigterm_leaves_nothing_behind(tmp_path):
    rows = "a,b\n" + "".join(f"{n % 7}.5,{n % 3}.5\n" for n in range(30))
    command = [sys.executable, "-c", SCRIPT, "fit", "-", "--labels", tmp_path / "labels.parquet"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    ended = subprocess.run(command, input=rows, text=True, capture_output=True, env=environment)
    assert (ended.returncode, list(tmp_path.iterdir())) == (128 + signal.SIGTERM, [])
