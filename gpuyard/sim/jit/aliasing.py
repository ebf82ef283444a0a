"""Tells LLVM that writing one field of a record leaves every other field as it was.

Numba does not, so after any write the machine code would load all that it had loaded again. The
price is a rule for compiled code: one call never reaches the same memory as two kinds of record,
or as a record and as a plain array.
"""

from typing import Any

from llvmlite import ir

BYTE = ir.IntType(8)
NUMBERS = (ir.IntType(32), ir.IntType(64), ir.FloatType(), ir.DoubleType())


def tell_fields_apart(module: ir.Module) -> None:
    root, start = module.add_metadata(["gpuyard"]), ir.IntType(64)(0)
    blocks = (block for function in module.functions for block in function.blocks)
    for instruction in (each for block in blocks for each in block.instructions):
        if instruction.opname == "load":
            pointer, kind = instruction.operands[0], instruction.type
        elif instruction.opname == "store":
            pointer, kind = instruction.operands[1], instruction.operands[0].type
        else:
            continue
        if name := _field(pointer) or (kind in NUMBERS and "no field"):
            node = module.add_metadata([name, root, start])
            instruction.set_metadata("tbaa", module.add_metadata([node, node, start]))


def _field(pointer: Any) -> str | None:
    """To LLVM a record is an array of bytes, so a field goes by that size and its own offset."""
    if isinstance(pointer, ir.CastInstr):
        pointer = pointer.operands[0]
    if not (isinstance(pointer, ir.GEPInstr) and isinstance(pointer.indices[-1], ir.Constant)):
        return None
    record = getattr(pointer.pointer.type, "pointee", None)
    if not (isinstance(record, ir.ArrayType) and record.element == BYTE):
        return None
    return f"byte {pointer.indices[-1].constant} of {record.count}"
