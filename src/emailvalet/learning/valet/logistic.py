"""river's logistic regression, without the wait for what its neighbours import."""

import sys
from importlib.util import LazyLoader, find_spec, module_from_spec

import river

__all__ = ["linear_model", "optim"]

# Only Bayesian regression uses it, and it brings in scipy.stats: half a second and 40 MB.
if "river.proba" not in sys.modules and (spec := find_spec("river.proba")) and spec.loader:
    spec.loader = LazyLoader(spec.loader)
    vars(river)["proba"] = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])

from river import linear_model, optim
