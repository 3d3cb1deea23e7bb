"""What `runtime/compiled.py` takes from numba without a promise. A new numba that breaks one fails here first."""

import importlib.util
import os
import subprocess
import sys
import tempfile

import numba
import numpy as np
import pytest

from sepset.runtime import compiled
from sepset.runtime.progress import COMPILING, listening

HEADER = "import numpy as np\nfrom sepset.runtime.compiled import *\n"


@pytest.fixture
def module_of(tmp_path):
    """Imports source afresh, as a new process would."""

    def load(source):
        path = tmp_path / "kernels.py"
        if not path.exists():
            path.write_text(HEADER + source)
        compiled._digest_with_imports.cache_clear()
        compiled._checksum_and_imports.cache_clear()
        spec = importlib.util.spec_from_file_location("kernels", path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    return load


def compiles(call):
    stages = []
    with listening(lambda stage, *_: stages.append(stage)):
        call()
    return COMPILING in stages


DOUBLE = "@kernel\ndef double(x):\n    return 2 * x\n"


def test_a_kernel_cannot_allocate(module_of):
    module = module_of("@kernel\ndef zeros(n):\n    return np.zeros(n).sum()\n")
    with pytest.raises(numba.TypingError, match="zeros"):
        module.zeros(3)


def test_an_inlined_function_has_no_entry_point_for_python(module_of):
    module = module_of("@inlined\ndef half(x):\n    return x / 2\n@kernel\ndef quarter(x):\n    return half(half(x))\n")
    assert module.quarter(1.0) == 0.25
    (code,) = module.half.inspect_llvm().values()
    assert "cpython" not in code
    assert "cfunc" not in code


def test_only_the_first_run_compiles_and_says_so(module_of):
    assert compiles(lambda: module_of(DOUBLE).double(1))
    assert not compiles(lambda: module_of(DOUBLE).double(1))


def test_a_cached_kernel_runs_and_raises_without_numbas_registries(tmp_path):
    source = "@kernel\ndef root(x):\n    check_shapes(len(x) == 1)\n    return np.log(x[0]) ** 0.5\n"
    (tmp_path / "kernels.py").write_text(HEADER + source)
    use = (
        "import sys\nfrom kernels import *\nassert root(np.ones(1)) == 0\n"
        "try:\n    root(np.ones(2))\nexcept ShapeError:\n    print('numba.np.arraymath' in sys.modules)"
    )
    runs = [subprocess.run([sys.executable, "-c", use], cwd=tmp_path, capture_output=True, text=True) for _ in range(2)]
    assert [run.stdout.strip() for run in runs] == ["True", "False"]


def test_a_constant_changed_two_imports_away_is_compiled_in(module_of, tmp_path, monkeypatch):
    package = tmp_path / "package"
    (package / "runtime").mkdir(parents=True)
    (package / "runtime" / "compiled.py").write_text("from sepset.constants import STEP\n")
    monkeypatch.setattr(compiled, "_PACKAGE", package)
    for step in (1, 2):
        (package / "constants.py").write_text(f"STEP = {step}\n")
        module = module_of("@kernel\ndef step():\n    return STEP\n")
        module.STEP = step
        assert module.step() == step


def test_checked_and_unchecked_runs_do_not_share_the_cache(module_of, monkeypatch):
    source = "@kernel\ndef third(values):\n    return values[2]\n"
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 0)
    assert module_of(source).third(np.arange(3)) == 2
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 1)
    with pytest.raises(IndexError):
        module_of(source).third(np.arange(3)[:2])


def test_kernels_run_where_no_cache_can_be_written(module_of, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    monkeypatch.setattr(os, "makedirs", refuse)
    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)
    assert module_of(DOUBLE).double(2) == 4
    assert not list(tmp_path.rglob("*.nbi"))


def test_a_callee_keeps_its_order_of_sums_under_a_reduction(module_of):
    module = module_of(
        "@subroutine\ndef lost(x, y):\n    return (x + y) - y\n"
        "@reduction\ndef loose(x, y):\n    return lost(x, y)\n"
        "@kernel\ndef outer(x, y):\n    return loose(x, y)\n"
    )
    assert module.outer(1.0, 1e30) == 0


def test_a_switch_calls_the_function_of_that_number(module_of):
    module = module_of(
        "chosen = switch([inlined(lambda x, y: x + y), inlined(lambda x, y: x - y), inlined(lambda x, y: x * y)])\n"
        "@kernel\ndef apply(number):\n    return chosen(number, 5.0, 3.0)\n"
    )
    assert [module.apply(number) for number in range(3)] == [8, 2, 15]


def test_read_only_gives_one_type_for_any_layout():
    frozen = np.arange(4.0)
    frozen.flags.writeable = False
    forms = [np.arange(4.0), np.arange(8.0)[::2], np.arange(4, dtype=np.float32), frozen]
    assert len({numba.typeof(compiled.read_only(values, np.float64)) for values in forms}) == 1


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("kept_fraction", [0, 0.5])
def test_a_truncated_cache_file_is_recompiled_once(module_of, tmp_path, monkeypatch, pattern, kept_fraction):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    module_of(DOUBLE).double(1)
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(path.read_bytes()[: int(kept_fraction * path.stat().st_size)])
    assert compiles(lambda: module_of(DOUBLE).double(1))
    assert not compiles(lambda: module_of(DOUBLE).double(1))
