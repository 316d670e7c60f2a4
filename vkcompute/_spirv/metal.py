"""Keeping GLSL's `precise` on Metal, without the price that MoltenVK asks for it.

SPIRV-Cross turns each precise operation into a call of an `optnone` function, and a product into
`fma(a, b, 0)`, which loses -0. But a module that preserves NaN is compiled in Metal's safe mode,
which regroups nothing and fuses a product with a sum only inside one statement. So it is enough
that each precise product is a statement of its own.
"""

from .grammar import Decoration, Op, Section
from .module import Instruction, Module

_PRODUCTS = (Op.F_MUL, Op.VECTOR_TIMES_SCALAR)


def adapt_to_metal(module: Module) -> None:
    module.sections[Section.DEBUG] = []  # a name could clash with one of Metal's library
    _spell_out_precise(module)


def _spell_out_precise(module: Module) -> None:
    """Drop the `NoContraction` decorations, and copy each product that had one to a temporary."""
    annotations, precise = [], set()
    for annotation in module.sections[Section.ANNOTATIONS]:
        target, *details = annotation.operands
        if annotation.opcode == Op.DECORATE and details == [Decoration.NO_CONTRACTION]:
            precise.add(target)
        else:
            annotations.append(annotation)
    module.sections[Section.ANNOTATIONS] = annotations

    for function, instructions in module.functions.items():
        body = []
        for opcode, operands in instructions:
            if opcode in _PRODUCTS and operands[1] in precise:
                result_type, result, *factors = operands
                product, module.bound = module.bound, module.bound + 1
                body.append(Instruction(opcode, (result_type, product, *factors)))
                body.append(Instruction(Op.COPY_OBJECT, (result_type, result, product)))
            else:
                body.append(Instruction(opcode, operands))
        module.functions[function] = body
