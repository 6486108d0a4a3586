"""What the console's retraining gains from a session of Review, where the index lacks the model's own file.

A collection's own labels are the answers. The rest of its training split is the index.
"""

from collections.abc import Sequence

from benchmarks.harness import Bench, Record, columns
from benchmarks.review import A_CLASS, REVIEWS, Session, as_the_console, judged
from classmark.model.documents import Documents
from classmark.model.retraining.retrainer import Retrainer

COLLECTIONS = ("banking77", "20news")
LARGE_FILE = 5000


def _row(records: Sequence[Record], test: Sequence[Record], file: list[int]) -> list[str]:
    session, with_file = Session(records, 0, uses_unlabelled=False), Session(records, 0, uses_unlabelled=True)
    session.start = with_file.start = file
    reviewed = as_the_console(session)
    texts, labels, titles = columns([records[place] for place in reviewed])
    others, _, their_titles = columns([records[place] for place in session.waiting(reviewed)])
    unlabelled = Documents(others, their_titles, [[] for _ in others])
    retrainer = Retrainer(session.model, Documents(texts, titles, labels), unlabelled, warn=lambda _: None)
    models = session.model, retrainer.train(), session.trained(reviewed), with_file.trained(reviewed)
    return [retrainer.way, *(f"{judged(it, test)[0]:.1%}" for it in models)]


def run(bench: Bench) -> None:
    rows = []
    for collection in COLLECTIONS:
        records, test = bench.records(collection, "train"), bench.records(collection, "test")
        large = list(range(min(LARGE_FILE, len(records) // 2)))
        files = {f"{len(large):,} labels": large, f"{A_CLASS} labels a class": Session(records, 0).start}
        rows += [[collection, name, *_row(records, test, file)] for name, file in files.items()]
    header = ["Collection", "The file", "Way", "Before", "Retrained", "With the file", "And the unlabelled"]
    title = f"Accuracy after {REVIEWS} reviews: retrained without the file, and by `train` with it"
    bench.table(title, header, rows)
