"""The arrows of a Bayesian network file, read by pyAgrum."""

import codecs
import re
import tempfile
from os import PathLike
from pathlib import Path

import numpy as np

from sepset.errors import InputError, quoted

SUFFIXES = (".bif", ".bifxml", ".xmlbif", ".xml", ".net")
# In BIF, a variable's list of states, and the parents' states that open a row of probabilities.
_STATES = re.compile(rb"(discrete\s*\[\s*\d+\s*\]\s*\{|[{;]\s*\()([^{};]*?)(\}|\)(?=\s*[\d.]))")
# And a variable's name, and the names over a table of probabilities.
_VARIABLE = re.compile(rb'(\bvariable\s+)("[^"]*"|[^\s{"]+)(?=\s*\{)')
_FAMILY = re.compile(rb'(\bprobability\s*\()((?:"[^"]*"|[^)"])*)')
_NAME = re.compile(rb'"[^"]*"|[^\s,|"]+')


def read_network(path: str | PathLike[str]) -> tuple[list[str], list[tuple[str, str]]]:
    """The nodes, and the (parent, child) pairs."""
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{path}: A network must be a .bif, .bifxml or .net file.")
    if not Path(path).is_file():
        raise InputError(f"{path}: There is no such file.")
    try:
        import pyagrum
    except ImportError:
        raise InputError(
            'Reading networks needs pyAgrum. Install the extra: pip install ".[networks]" in a clone.'
        ) from None
    network = pyagrum.BayesNet()
    load = {".bif": network.loadBIF, ".net": network.loadNET}.get(suffix, network.loadBIFXML)
    try:
        with tempfile.TemporaryDirectory(prefix="sepset-") as folder:
            copy = Path(folder, "network" + suffix)
            content = Path(path).read_bytes().removeprefix(codecs.BOM_UTF8)
            copy.write_bytes(_plain_names(plain_bif(content)) if suffix == ".bif" else content)
            load(str(copy))
    except Exception as error:  # pyAgrum's errors have no base class that all of its versions share
        cause = " ".join(re.sub(r"\S*sepset-\S*?network\.\w+:?|\[pyAgrum]", "", str(error)).split())
        cause = re.sub(r"\bv_[0-9a-f]*\b", lambda name: _restored(name[0]), cause)[:100]
        raise InputError(
            f"{path}: The network cannot be read; it may be cut short or have a cycle ({cause})."
        ) from None
    names = {node: network.variable(node).name() for node in sorted(network.nodes())}
    if suffix == ".bif":
        names = {node: _restored(name) for node, name in names.items()}
    if not names:
        raise InputError(f"{path}: The network has no nodes; it may be cut short.")
    for node, name in names.items():  # a file cut between two tables parses, but has lost arrows
        if not np.any(network.cpt(node).toarray()):
            raise InputError(f"{path}: {quoted(name)} has no probabilities, so the file may be cut short.")
    return list(names.values()), [(names[parent], names[child]) for parent, child in sorted(network.arcs())]


def plain_bif(content: bytes) -> bytes:
    """pyAgrum refuses states such as `Asy/Patch` and `<5`, which published networks have. Any names will do."""
    return _STATES.sub(_plain_states, content)


def _plain_names(content: bytes) -> bytes:
    """It also refuses variables that are quoted, numeric or accented, so each goes through it in hexadecimal."""

    def plain(match: re.Match[bytes]) -> bytes:
        return match[1] + _NAME.sub(lambda name: b"v_" + name[0].strip(b'"').hex().encode(), match[2])

    return _FAMILY.sub(plain, _VARIABLE.sub(plain, content))


def _restored(name: str) -> str:
    return bytes.fromhex(name.removeprefix("v_")).decode(errors="replace")


def _plain_states(match: re.Match[bytes]) -> bytes:
    opening, states, closing = match.groups()
    names = (name.strip(b'"').strip() for name in re.findall(rb'"[^"]*"|[^,"\s][^,"]*', states))
    return opening + b", ".join(b"s" + name.hex().encode() for name in names) + closing + b"\n" * states.count(b"\n")
