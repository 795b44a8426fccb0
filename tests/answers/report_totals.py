"""Prints the total nanoseconds of a report's items as JSON, by name and variant."""

import base64
import json
import re
import sys
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path


def numbers(data: bytes) -> Iterator[int]:
    number = shift = 0
    for byte in data:
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            yield number
            number = shift = 0


page = Path(sys.argv[1]).read_text(encoding="utf-8")
blocks = {
    name: zlib.decompress(base64.b64decode(text))
    for name, text in re.findall(r'octet-stream" id="(\w+)">([^<]*)<', page)
}
types = json.loads(blocks["facts"])["types"]
count, _, *columns = numbers(blocks["items"])
totals: Counter[str] = Counter()
for length, number in zip(columns[count : 2 * count], columns[2 * count : 3 * count], strict=True):
    totals[types[number]["variant"] or types[number]["name"]] += length
print(json.dumps(totals))
