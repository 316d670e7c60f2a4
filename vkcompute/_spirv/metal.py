"""Rewriting what SPIRV-Cross, for MoltenVK, would turn into calls of `optnone` functions.

It does that to each precise operation, and makes a product `fma(a, b, 0)`, which loses -0. But a
module that preserves NaN is compiled in Metal's safe mode, which regroups nothing and fuses a
product with a sum only inside one statement. So it is enough that each precise product is a
statement of its own.
"""

from collections.abc import Iterator

from . import catalog
from .grammar import Decoration, Op, Section
from .importer import Importer
from .module import Instruction, Module


def adapt_to_metal(target: Importer) -> None:
    module = target.module
    module.sections[Section.DEBUG] = []  # a name could clash with one in Metal's library
    precise = _take_precise(module)
    for function, instructions in list(module.functions.items()):
        module.functions[function] = [
            rewritten for old in instructions for rewritten in _rewrite(target, old, precise)
        ]


def _take_precise(module: Module) -> set[int]:
    """Remove the `NoContraction` decorations, and return the results that had one."""
    annotations = module.sections[Section.ANNOTATIONS]
    precise = {
        annotation
        for annotation in annotations
        if (annotation.opcode, *annotation.operands[1:]) == (Op.DECORATE, Decoration.NO_CONTRACTION)
    }
    annotations[:] = [annotation for annotation in annotations if annotation not in precise]
    return {annotation.operands[0] for annotation in precise}


def _rewrite(target: Importer, old: Instruction, precise: set[int]) -> Iterator[Instruction]:
    opcode, operands = old
    if opcode in (Op.F_MUL, Op.VECTOR_TIMES_SCALAR) and operands[1] in precise:
        (result_type, result, *factors), product = operands, target.new_id()
        yield Instruction(opcode, (result_type, product, *factors))
        yield Instruction(Op.COPY_OBJECT, (result_type, result, product))  # ends the statement
    elif opcode == Op.U_MUL_EXTENDED and _is_pair_of_words(target, operands[0]):
        pair, result, *factors = operands
        word, low, high = target.type("uint"), target.new_id(), target.new_id()
        source = catalog.library_function("high_product", ("uint", "uint"), frozenset())
        yield Instruction(Op.I_MUL, (word, low, *factors))
        yield Instruction(Op.FUNCTION_CALL, (word, high, target.function(*source, None), *factors))
        yield Instruction(Op.COMPOSITE_CONSTRUCT, (pair, result, low, high))
    else:
        yield old


def _is_pair_of_words(target: Importer, struct: int) -> bool:
    return target.module.declarations[struct].operands[1] == target.type("uint")
