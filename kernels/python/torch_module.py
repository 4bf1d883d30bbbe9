"""The built-in module: impl=torch and the backend torch. CMakeLists.txt lists what it provides."""

from ksweep.pytorch import backend, collectives, ops

KSWEEP_IMPLS = ops.implementations() + collectives.implementations()
KSWEEP_BACKENDS = [backend.export()]
