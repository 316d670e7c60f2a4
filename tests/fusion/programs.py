"""Random programs on square matrices, where most values have one size and so can fuse."""

from tests.programs import generator
from tests.programs.steps import core_steps, library_steps

_SHAPES = [("rows", "columns")] * 3 + [("columns",)]


def random_program(seed, side, length, whole_library=True):
    """An instance whose matrices have `side` rows and columns."""
    setting = generator.Setting(side, side, side)
    steps = library_steps if whole_library else core_steps
    return generator.random_program(seed, length, steps, [setting], _SHAPES).at(setting)
