"""Predicting for lazy frames: Dask's stay lazy, partition by partition, and a polars LazyFrame is collected."""

import copy
from collections.abc import Callable
from functools import wraps
from typing import Any, cast

import numpy as np
from narwhals import dependencies as libraries

from sepset.parameters import seed_from


def takes_lazy_frames[Method: Callable[..., Any]](method: Method) -> Method:
    @wraps(method)
    def dispatch(estimator: Any, X: Any, *arguments: Any, **options: Any) -> Any:
        if libraries.is_polars_lazyframe(X):
            answer = method(estimator, X.collect(), *arguments, **options)
            return answer.lazy() if hasattr(answer, "lazy") else answer
        if libraries.is_dask_dataframe(X):
            return _on_partitions(_Call(copy.copy(estimator), method.__name__, arguments, options), X)
        return method(estimator, X, *arguments, **options)

    return cast(Method, dispatch)


class _Call:
    """The estimator as it is now. It travels to each worker once."""

    def __init__(self, estimator: Any, method: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> None:
        self.estimator = estimator
        self.method = method
        self.arguments = arguments
        self.options = options
        self.seed = None if options.get("random_state") is None else seed_from(options["random_state"])

    def answer(self, part: Any, number: int) -> Any:
        # Partitions must not share their tie-breaks.
        seeded = {} if self.seed is None else {"random_state": np.random.default_rng([self.seed, number])}
        return getattr(self.estimator, self.method)(part, *self.arguments, **self.options | seeded)


def _on_partitions(call: _Call, X: Any) -> Any:
    from dask import array, config, dataframe, delayed

    example = call.answer(X._meta, 0)  # noqa: SLF001 (Dask documents it)
    shared = delayed(call, traverse=False)
    parts = [
        delayed(_Call.answer)(shared, part, number) for number, part in enumerate(X.to_delayed(optimize_graph=False))
    ]
    if isinstance(example, np.ndarray):
        return array.concatenate(
            [array.from_delayed(part, (np.nan, *example.shape[1:]), example.dtype) for part in parts]
        )
    with config.set({"dataframe.convert-string": False}):  # or each set would become text
        return dataframe.from_delayed(parts, meta=example, divisions=X.divisions, verify_meta=False)
