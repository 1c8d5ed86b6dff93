"""`shstk-watch`: stops at the instruction that overwrites a function's return address."""

from .command import install

__all__ = ["install"]
