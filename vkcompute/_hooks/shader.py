"""A kernel with its hooks and constants: all that a pipeline is made from."""

from dataclasses import dataclass

from .._spirv import catalog
from .._spirv.link import link
from .._spirv.program import Program


@dataclass(frozen=True)
class LinkedShader:
    variant: catalog.Variant
    program: Program
    features: frozenset[str]
    constants: tuple[int, ...]
    subgroup_size: int = 0
    ignores_spare_groups = True

    def __post_init__(self) -> None:
        # A program has hundreds of steps, and Kompute looks its shader up on every call.
        object.__setattr__(self, "_hash", hash((self.variant, self.program, self.constants)))

    def __hash__(self) -> int:
        return self._hash  # type: ignore[attr-defined,no-any-return]

    @property
    def name(self) -> str:
        return self.variant.shader

    def spirv(self) -> bytes:
        return link(self.variant, self.program, self.features)


def transfer_shader() -> LinkedShader:
    variant = catalog.best_variants(frozenset())["transfer"]
    return LinkedShader(variant, Program((), (), 0), frozenset(), constants=(128,))
