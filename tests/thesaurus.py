"""A made-up thesaurus, and documents that have several of its subjects in no order."""

import random

BASE = "http://example.org/c"
SUBJECTS, USED = 600, 80  # the others have no document
FIELDS = [f"{BASE}/field{number}" for number in range(4)]


def _word(seed):
    generator = random.Random(seed)
    return "".join(generator.choice("bdfgklmnprstv") + generator.choice("aeiou") for _ in range(4))


def code(number):
    return f"{BASE}/{number}"


def name(number):
    return _word(f"name{number}")


def synonym(number):
    return f"{_word(f'first{number}')} {_word(f'second{number}')}"


def keywords(number):
    return [_word(f"keyword{number}.{it}") for it in range(4)]


def turtle():
    lines = [
        "@prefix s: <http://www.w3.org/2004/02/skos/core#> .",
        f"<{BASE}/old> <http://purl.org/dc/terms/isReplacedBy> <{code(0)}> .",
        *(f'<{it}> a s:Concept; s:prefLabel "Field {number}"@en .' for number, it in enumerate(FIELDS)),
    ]
    for number in range(SUBJECTS):
        labels = f's:prefLabel "{name(number)}"@en; s:altLabel "{synonym(number)}"@en'
        parents = f"<{FIELDS[number % 2]}>, <{FIELDS[2 + number // 2 % 2]}>"
        lines.append(f"<{code(number)}> a s:Concept; {labels}; s:broader {parents} .")
    return "\n".join(lines)


def documents(count=500, seed=0):
    """(texts, labels). A subject may go unmentioned, and one that is mentioned may not apply."""
    generator, texts, labels = random.Random(seed), [], []
    for _ in range(count):
        own = set(generator.choices(range(USED), [1 / (it + 8) for it in range(USED)], k=3))
        words = [_word(f"filler{generator.randrange(200)}") for _ in range(8)]
        for number in [*sorted(own), generator.randrange(USED)]:
            words += generator.sample(
                [name(number), *keywords(number)], generator.randint(0, 1 + 2 * (number in own))
            )
        generator.shuffle(words)
        texts.append(" ".join(words))
        labels.append([code(it) for it in generator.sample(sorted(own), len(own))])
    return texts, labels
