from typing_extensions import Self

INTERRUPT_HOOKS: int  # the address of a needle_hooks that cancels on Ctrl-C

class Batches:
    """A schema and batches under a reference count. A subclass defines `_fail(status, message)` to raise."""

    @property
    def num_rows(self) -> int: ...
    @property
    def _report(self) -> str | None: ...
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...
    def __arrow_c_schema__(self) -> object: ...
    def _layout(self) -> tuple[int, int, int]:
        """The addresses of the ArrowSchema and of the first ArrowArray, and the number of arrays."""

    @classmethod
    def _adopt(cls, schema: int, array: int, /) -> Self:
        """Moves an ArrowSchema in, and an ArrowArray unless its address is 0."""

    @classmethod
    def _adopt_result(cls, result: int, /) -> Self:
        """Takes a needle_sql_result over, with its report."""

    @classmethod
    def _lookup(
        cls,
        index: int,
        keys: str | bytes | tuple[str | bytes, ...],
        options: int,
        report: bool,
        namespace: str | bytes | None = ...,
        /,
    ) -> Self:
        """Runs a query to its end without the GIL.

        With a fifth argument, `index` is a lake; unless it is None, it replaces the options' namespace.
        """

def new_stream() -> object:
    """A capsule that owns an empty ArrowArrayStream."""

def stream_address(capsule: object, /) -> int: ...
def capsule_address(capsule: object, name: str, /) -> int: ...
def spell_times(counts: bytes, width: int, unit: str, /) -> bytearray:
    """A `char *` for each count of time, and then the texts. native/times.h explains the unit."""
