"""A sound body for each of the console's calls, but for the index."""

CALLS = {
    "index": {},
    "search": {"query": "rocket orbit"},
    "time": {"query": "rocket orbit"},
    "explain": {"text": "rocket orbit"},
    "document": {},
    "counts": {},
    "coverage": {},
    "class": {"code": "food"},
    "queue": {},
    "class-name": {"typed": "Food"},
    "shapes": {},
    "model": {},
    "rules": {},
    "rule-file": {"name": "a.yaml", "content": ""},
    "try": {"rules": "topics:\n  a: yacht"},
    "correct": {"id": "d1", "labels": ["food"]},
}
