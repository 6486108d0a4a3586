"""Annif as a peer. Run by the Python of Annif's own environment, in the folder that `subjects.py` prepares.

    python annif_peer.py train LANGUAGE    prints each backend's processor seconds
    python annif_peer.py suggest PROJECT   prints its five best subjects for each text, and the seconds

Loading the vocabulary and the models is never counted in its time.
"""

import json
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path

PROJECTS = {
    "bonsai": "backend=omikuji\ncluster_balanced=False\ncluster_k=100\nmax_depth=3",
    "mllm": "backend=mllm",
    "both-1-1": "backend=ensemble\nsources=bonsai:1,mllm:1",
    "both-3-1": "backend=ensemble\nsources=bonsai:3,mllm:1",
}
_STEMMERS = {"en": "english", "fi": "finnish"}
_MLLM_DOCUMENTS = 3000
_BATCH = 32  # as Annif's own commands take them


def _command(*words: str) -> float:
    from annif.cli import cli

    start = time.process_time()
    cli.main(list(words), standalone_mode=False)
    return time.process_time() - start


def train(language: str) -> dict[str, float]:
    shared = f"language={language}\nanalyzer=snowball({_STEMMERS[language]})\nvocab=subjects"
    Path("projects.cfg").write_text("".join(f"[{name}]\n{shared}\n{it}\n" for name, it in PROJECTS.items()))
    _command("load-vocab", "--language", language, "subjects", "vocabulary.tsv")
    return {
        "bonsai": _command("train", "--jobs", "1", "bonsai", "train.tsv"),
        "mllm": _command("train", "--jobs", "1", "--docs-limit", str(_MLLM_DOCUMENTS), "mllm", "train.tsv"),
    }


def suggest(name: str) -> dict[str, object]:
    from annif.corpus import Document
    from annif.registry import AnnifRegistry

    project = AnnifRegistry("projects.cfg", "data", False).get_project(name)
    lines = Path("test.tsv").read_text("utf-8").removesuffix("\n").split("\n")
    documents = [Document(text=line.partition("\t")[0]) for line in lines]
    project.suggest(documents[:2])
    start, ranked = time.process_time(), []
    for first in range(0, len(documents), _BATCH):
        for found in project.suggest(documents[first : first + _BATCH]).filter(5):
            ranked.append([project.subjects[it.subject_id].uri for it in found])
    return {"seconds": time.process_time() - start, "ranked": ranked}


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        answer = {"train": train, "suggest": suggest}[sys.argv[1]](sys.argv[2])
    print(f"\n{json.dumps(answer)}")
