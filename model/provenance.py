"""Where a model's labels came from, if people did not give them all."""

from dataclasses import dataclass

LEAST_MEASURING = 24  # true labels

NOT_MEASURED = (
    "Confidence is not measured, and errs low. To measure it, label a few dozen documents, "
    "in the console's Review or in a file, and train again."
)
RULES_NOT_MEASURED = "Confidence is not measured: it is a topic's share of the evidence for all that match."


@dataclass(frozen=True)
class Provenance:
    labelled: int
    model_labelled: int
    in_no_class: int  # of the model-labelled
    teacher: str | None
    measured: bool  # whether true labels set the confidence

    def __str__(self) -> str:
        if not self.model_labelled:
            return f"Learned from the classes' names and {self.labelled:,} labelled documents."
        labelled = f"{self.labelled:,} labelled and " if self.labelled else ""
        teacher = f", with the teacher {self.teacher}" if self.teacher else ""
        rest = f" Of those, {self.in_no_class:,} fit no class." if self.in_no_class else ""
        return f"Learned from {labelled}{self.model_labelled:,} model-labelled documents{teacher}.{rest}"
