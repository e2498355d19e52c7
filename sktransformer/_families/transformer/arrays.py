"""Names for C-contiguous arrays. The numba engine reads its signatures from them."""

from typing import Annotated

from numpy import ndarray as Array

# With the number of axes and the element, where "real" is the precision of the pass.
Row = Annotated[Array, 1, "real"]
Matrix = Annotated[Array, 2, "real"]
Stack = Annotated[Array, 3, "real"]
Indices = Annotated[Array, 1, "intp"]
IndexMatrix = Annotated[Array, 2, "intp"]
Targets = Annotated[Array, 2, "float64"]  # whatever the precision of the pass
