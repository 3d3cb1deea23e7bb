import json
import subprocess
import sys
from pathlib import Path


def test_mutated_input_gives_a_result_or_a_clear_error():
    script = Path(__file__).with_name("fuzzing.py")
    run = subprocess.run([sys.executable, script, "900"], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr[-3000:]
    assert min(json.loads(run.stdout).values()) > 100
