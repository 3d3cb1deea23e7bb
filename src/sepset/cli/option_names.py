"""The library's messages name parameters. Here they become the options that set those parameters."""

import re
from dataclasses import fields

from sepset.cli.options import Fitting
from sepset.files.reading import Reading

OPTIONS = {
    **{field.name: "--" + field.name.replace("_", "-") for kind in (Fitting, Reading) for field in fields(kind)},
    **{name: f"--{name}" for name in ("label", "votes", "carry", "group", "assurance", "sets", "delay")},
    **{name: f"--{name}" for name in ("item", "worker", "raters", "truth")},
    "in_order": "--in-order",
    "max_error": "--max-error",
    "confidence_level": "--confidence",
    "n_jobs": "--jobs",
    "on_dask": "--scheduler",
    "random_state": "--seed",
}
_NAMES = "|".join(OPTIONS)
_MENTION = re.compile(
    r"""(?<!\w)(?P<quoted>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""  # the user's own text stays as it is
    rf"|`(?P<ticked>{_NAMES})`"
    rf"""|(?<![\w/.-])(?P<set>{_NAMES})=(?P<value>True\b|\d+(?:\.\d+)?\b|"[^"]*")"""
    rf"|(?<![\w/.(-])(?P<bare>{'|'.join(name for name in OPTIONS if '_' in name)})(?= (?:must|names|needs) )"
)


def as_options(message: str) -> str:
    """
    >>> print(as_options('soft_model must be "auto". Pass no_header=True, dates="day-first" or `sheet`.'))
    --soft-model must be "auto". Pass --no-header, --dates day-first or --sheet.
    """
    return _MENTION.sub(_as_option, message)


def _as_option(mention: re.Match[str]) -> str:
    if mention["quoted"]:
        return mention[0]
    option, value = OPTIONS[mention["ticked"] or mention["set"] or mention["bare"]], mention["value"]
    if value in (None, "True"):
        return option
    return f"{option} {value[1:-1] if re.fullmatch(r'.[a-z][a-z0-9_-]*.', value) else value}"
