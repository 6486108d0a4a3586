"""Finds the evidence on a search's shape, or what a new shape may start from."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace

from classmark.mappings.binding.definition import EVERY_FIELD
from classmark.mappings.binding.shapes import ShapeStatus
from classmark.retrieval.query.shapes import Shape
from classmark.retrieval.route import RunsWhole
from classmark.retrieval.routing.inquiry import Inquiry, Target
from classmark.retrieval.routing.planner import Planner
from classmark.retrieval.verdicts.evidence import Evidence, Moments
from classmark.retrieval.verdicts.options import Option
from classmark.retrieval.verdicts.store import Shapes


def standing(planner: Planner, inquiry: Inquiry) -> Evidence:
    """For a search that is waiting."""
    shapes = planner.tables.verdicts.shapes(str(inquiry.lead.state.table))
    own = shapes.get(_key(planner, inquiry))
    # Running whole is right under any definition, which spares a look-up. An audit will see if it is void.
    return own if own and own.is_whole(inquiry.mode) else evidence_on(planner, inquiry, shapes)


def evidence_on(planner: Planner, inquiry: Inquiry, shapes: Shapes) -> Evidence:
    """`shapes` are those of the lead index."""
    targets, lead, shape = inquiry.calibrated, inquiry.lead, inquiry.shape
    key = _key(planner, inquiry)
    own = shapes.get(key)
    if own and own.definition == _digest(planner, lead, shape):
        return own

    outline = shape.outline(lead.binding.fields.title_and_text) + ", over several indices" * (key != shape.id)
    mapped = planner.tables.definition(lead.index).properties
    fields = tuple(name for name in shape.fields if name in mapped or name == EVERY_FIELD)
    new = Evidence(ShapeStatus(key, outline, shape.length, "learning"), fields, _digest(planner, lead, shape))
    found = [_alike(planner, target, shape, shapes if target is lead else None) for target in targets]
    alike = [one for one in found if one]
    new.barred = tuple({name: None for one in alike for name in one.barred})
    if len(alike) < len(targets):
        return new
    first, widths = alike[0], [one.width for one in alike if one.width is not None]
    new.width = max(widths) if len(widths) == len(targets) else None
    new.confirming = {name: Moments() for one in alike for name in one.confirming}
    if len(targets) == 1:
        new.kept, new.shares = first.kept, first.shares
    if all(one.status.id == shape.id and _agree(one, first) for one in alike):
        new.speeds, new.costs = first.speeds, first.costs
        new.quickest = new.verdict("filter") if first.quickest == first.verdict("filter") else first.quickest
    return new


def deciding(planner: Planner, inquiry: Inquiry) -> Iterator[tuple[Inquiry, Evidence]]:
    """The shapes whose verdicts decide a search, in order.

    Its hits follow the shape without facets, so that its pages agree whether or not each has them. If that
    runs whole, the shape with them may still gain by asking for them apart.
    """
    for_hits = standing(planner, inquiry.for_hits)
    yield inquiry.for_hits, for_hits
    if inquiry.search.counts and inquiry.mode == "auto" and not for_hits.quickest:
        yield inquiry, standing(planner, inquiry)


def option_for(planner: Planner, inquiry: Inquiry, classes_only: bool = False) -> Option:
    """Raises `RunsWhole` unless the shape has earned one."""
    judged = [evidence for _, evidence in deciding(planner, inquiry)]
    option = judged[-1].verdict(inquiry.mode)
    if option and classes_only and option.kind != "classes":
        route = judged[0].verdict("filter")
        option = route if route and judged[0].saves_time(route) else None
    if option:
        return option
    if any(evidence.is_learning(inquiry.mode) for evidence in judged):
        raise RunsWhole("its shape is not proven yet. Traffic does that, or `classmark calibrate --search`")
    needed = "both keeps enough hits and saves time" if inquiry.mode == "auto" else "keeps enough hits"
    raise RunsWhole(f"no plan for its shape {needed}")


def _key(planner: Planner, inquiry: Inquiry) -> str:
    """A search of several indices is a shape of its own, for as long as none of them changes."""
    if len(inquiry.indices) == 1:
        return inquiry.shape.id
    each = [(one.state.table, _digest(planner, one, inquiry.shape)) for one in inquiry.calibrated]
    return hashlib.blake2b(repr((inquiry.shape.id, each)).encode(), digest_size=6).hexdigest()


def _alike(planner: Planner, target: Target, shape: Shape, shapes: Shapes | None) -> Evidence | None:
    """On one index alone: the same shape, or the same with a small page."""
    if shapes is None:
        shapes = planner.tables.verdicts.shapes(str(target.state.table))
    digest, small = _digest(planner, target, shape), replace(shape, is_large=False)
    for key in shape.id, small.id:
        if key in shapes and shapes[key].definition == digest:
            return shapes[key]
    is_of_format_1 = not target.state.proves_shapes and small.id not in shapes
    if is_of_format_1 and not shape.counts and shape.is_plain(target.binding.fields.title_and_text):
        return Evidence(ShapeStatus("", "", shape.length, "routed"), (), digest, width=0)
    return None


def _agree(one: Evidence, other: Evidence) -> bool:
    return bool(one.quickest and other.quickest and one.quickest.timed_as == other.quickest.timed_as)


def _digest(planner: Planner, target: Target, shape: Shape) -> str:
    return planner.tables.definition(target.index).digest(shape.fields)
