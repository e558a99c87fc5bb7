"""Parquet."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from jobs.errors import UserError
from urcw.core import limits
from urcw.core.formats.base import CHUNK_BYTES, Chunk, Span
from urcw.core.sources import Source, check_expansion

ROWS = 10_000


class Parquet:
    kind = "Parquet"
    unit = "row"
    splittable = False

    def __init__(self, source: Source) -> None:
        if source.packed:
            raise UserError(f"{source.name} is Parquet inside an archive. Unpack it first.")
        self.source = source
        with self._open() as file:
            self.names = file.schema_arrow.names
            groups = [file.metadata.row_group(n) for n in range(file.num_row_groups)]
        check_expansion(source.name, source.size, sum(group.total_byte_size for group in groups))
        if any(group.total_byte_size > limits.ROW_GROUP_BYTES for group in groups):
            raise UserError(
                f"{source.name} has a row group of over {limits.ROW_GROUP_BYTES // limits.MB:,} "
                "MB. Write it again with a smaller row_group_size."
            )

    def chunks(
        self, columns: Mapping[str, str], span: Span | None = None, size: int = CHUNK_BYTES
    ) -> Iterator[Chunk]:
        names = list(dict.fromkeys(columns.values()))
        on_disk, before, unpacked = self.source.size, 0, 0
        # As dictionaries, one long text repeated on every row is measured before it is copied.
        with self._open(dictionaries=names) as file:
            for group in range(file.num_row_groups):
                for batch in file.iter_batches(ROWS, [group], names):
                    weight = sum(map(_plain_bytes, batch.columns))
                    unpacked += weight
                    check_expansion(self.source.name, on_disk, unpacked)
                    step = max(1, len(batch) * CHUNK_BYTES * 4 // max(weight, 1))
                    for start in range(0, len(batch), step):
                        part = batch.slice(start, step)
                        table = pa.table({role: _plain(part[n]) for role, n in columns.items()})
                        table.validate(full=True)
                        lines = range(before + 1, before + len(part) + 1)
                        before += len(part)
                        share = on_disk * len(part) // file.metadata.num_rows
                        yield Chunk(table, lines, disk_bytes=share)

    @contextmanager
    def _open(self, dictionaries: list[str] | None = None) -> Iterator[pq.ParquetFile]:
        try:
            with pq.ParquetFile(
                self.source.path, read_dictionary=dictionaries, buffer_size=CHUNK_BYTES
            ) as file:
                yield file
        except (pa.ArrowException, OSError) as error:
            raise UserError(f"{self.source.name} is not a whole Parquet file ({error}).") from error


def _plain_bytes(column: pa.Array) -> int:
    if not pa.types.is_dictionary(column.type):
        return column.nbytes
    lengths = pc.binary_length(column.dictionary).take(column.indices)
    return pc.sum(lengths, min_count=0).as_py()


def _plain(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
