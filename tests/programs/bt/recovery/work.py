"""Parsing, compiling, patterns, serialising, sorting and arithmetic, for ever."""

import ast
import collections
import decimal
import json
import pickle
import re
import zlib
from pathlib import Path

SOURCE = Path(__file__).read_text()

while True:
    tree = ast.parse(SOURCE * 3)
    compile(tree, "work", "exec")
    words = collections.Counter(re.findall(r"\w+", ast.dump(tree)))
    records = [{"word": word, "share": n / 7, "path": [[word]]} for word, n in words.items()]
    for _ in range(5):
        records = pickle.loads(pickle.dumps(json.loads(json.dumps(records))))
        records.sort(key=lambda record: (-record["share"], record["word"].casefold()))
    text = re.sub(r"\d+", lambda match: f"{decimal.Decimal(match[0]).sqrt():.9f}", repr(records))
    print(len(zlib.compress(text.encode())), sum(map(int, str(7**3000))))
