"""shape_record.py SECONDS feeds seeded mutations to the Python package's parser of shapes.

It must raise ValueError, or give a shape of the right size. Without a mask, that is written as
those very bytes.
"""

import importlib
import math
import random
import struct
import sys
import time
import types
import zlib
from pathlib import Path

import numpy as np

# The parser is plain Python, so the extension need not be built.
package = types.ModuleType("allfold")
package.__path__ = [str(Path(__file__).parents[3] / "python" / "allfold")]
sys.modules["allfold"] = package
ShapeRecord = importlib.import_module("allfold._shape_record").ShapeRecord

draw = random.Random(1)
end = time.process_time() + float(sys.argv[1])
tried = taken = 0
while time.process_time() < end:
    shape = [draw.choice([0, 1, 2, 7, 2**32, 2**64 - 1]) for _ in range(draw.randrange(5))]
    count = math.prod(shape) % 2**64
    mask = None
    if max(shape, default=0) <= 7 and draw.randrange(2):
        mask = np.array([draw.random() < 0.3 for _ in range(count)], bool).reshape(shape)
    record = bytearray(ShapeRecord(shape, mask is None and draw.random() < 0.5, mask).to_bytes())
    for _ in range(draw.randrange(4)):
        place = draw.randrange(len(record) + 1)
        record[place : place + draw.choice([0, 1, 1, 8])] = draw.randbytes(
            draw.choice([0, 1, 1, 8])
        )
    if draw.randrange(2):
        record[-4:] = struct.pack("<I", zlib.crc32(record[:-4]))
    tried += 1
    try:
        found = ShapeRecord.parse(memoryview(record), count)
    except ValueError:
        continue
    taken += 1
    assert math.prod(found.shape) == count, record
    if found.mask is not None:
        assert list(found.mask.shape) == found.shape, record
    else:
        assert not record or found.to_bytes() == record, record
assert 0 < taken < tried
print(f"shape_record: {tried} inputs, of which {taken} were valid")
