"""Numba's pipeline for helpers, which are only ever inlined.

Numba would optimise each and make machine code for it, and then do so again for its caller. That
takes time, and the second pass vectorises the remainder of a loop that the first has vectorised.
"""

from types import SimpleNamespace
from typing import Any

from llvmlite import ir
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from agentnet.engine.registry import VECTORISED


class _Distinct(ir.MDValue):  # type: ignore[misc]
    def __init__(self, module: Any) -> None:
        super().__init__(module, (), name=str(len(module.metadata)))

    def descr(self, text: list[str]) -> None:
        text.append("distinct ")
        super().descr(text)


def _mark_loops(module: Any) -> None:
    """Tell LLVM that the passes of each loop are independent, for which Numba has no option.

    It would otherwise compare the addresses of every two arrays before each loop, and unroll the
    loop so far that a small block never reaches the vector code.
    """
    accesses, loop = _Distinct(module), _Distinct(module)
    hints = (
        ["llvm.loop.parallel_accesses", accesses],
        ["llvm.loop.interleave.count", ir.IntType(32)(1)],
        ["llvm.loop.unroll.disable"],
    )
    loop.operands = (loop, *map(module.add_metadata, hints))
    for block in (block for function in module.functions for block in function.blocks):
        for instruction in block.instructions:
            if isinstance(instruction, ir.LoadInstr | ir.StoreInstr | ir.CallInstr):
                instruction.set_metadata("llvm.access.group", accesses)
            # LLVM reads a loop's hints from the branch that closes it, and ignores the others.
            elif isinstance(instruction, ir.Branch | ir.ConditionalBranch):
                instruction.set_metadata("llvm.loop", loop)


class _Unfinished(JITCodeLibrary):  # type: ignore[misc]
    """LLVM's code, simplified but not optimised, for the library of a caller to link in."""

    vectorised = False
    # With no machine code, there is nowhere to store the function's Python environment.
    codegen = SimpleNamespace(set_env=lambda *_: None)

    def add_ir_module(self, module: Any) -> None:
        if self.vectorised:
            _mark_loops(module)
        super().add_ir_module(module)

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class HelperCompiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        state = self.state
        state.library = _Unfinished(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.vectorised = state.func_id.func in VECTORISED
        return super().define_pipelines()
