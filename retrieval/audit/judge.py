"""Finds the evidence on a search's shape, or what a new shape may start from."""

import hashlib
from collections.abc import Mapping

from classmark.mappings.binding.shapes import ShapeStatus
from classmark.retrieval.query.shapes import Shape
from classmark.retrieval.route import RunsWhole
from classmark.retrieval.routing.inquiry import Inquiry, Target
from classmark.retrieval.routing.planner import Planner
from classmark.retrieval.verdicts.evidence import Evidence
from classmark.retrieval.verdicts.options import Option


def evidence_on(planner: Planner, inquiry: Inquiry, shapes: Mapping[str, Evidence] | None = None) -> Evidence:
    """It is kept with the largest index's table, whose `shapes` are given unless a search is waiting."""
    if not (targets := inquiry.calibrated):
        raise RunsWhole("the index is not calibrated")
    lead, shape = targets[0], inquiry.shape
    is_live = shapes is None
    shapes = planner.verdicts.shapes(str(lead.state.table)) if shapes is None else shapes
    key = _key(planner, inquiry)
    own = shapes.get(key)
    if own and own.is_whole(inquiry.mode) and is_live:  # its next audit will see if that is void
        return own
    if own and own.definition == _digest(planner, lead, shape):
        return own

    outline = shape.outline(lead.binding.fields.title_and_text)
    outline += ", over several indices" * (key != shape.id)
    status = ShapeStatus(key, outline, shape.length, "learning")
    new = Evidence(status, shape.fields, _digest(planner, lead, shape))
    alike = [_alike(planner, target, shape, shapes if target is lead else None) for target in targets]
    widths = [one.width for one in alike if one and one.width is not None]
    new.width = max(widths) if len(widths) == len(targets) else None
    if (first := alike[0]) and len(targets) == 1:
        new.kept, new.shares, new.barred = first.kept, first.shares, first.barred
    if first and all(one and one.status.id == shape.id and _agree(one, first) for one in alike):
        new.speeds = first.speeds
        new.quickest = new.verdict("filter") if first.quickest == first.verdict("filter") else first.quickest
    return new


def option_for(inquiry: Inquiry, evidence: Evidence, classes_only: bool = False) -> Option:
    """Raises `RunsWhole` unless the shape has earned one."""
    option = evidence.verdict(inquiry.mode)
    if option and classes_only and option.kind != "classes":
        route = evidence.verdict("filter")
        option = route if route and evidence.saves_time(route) else None
    if option:
        return option
    if inquiry.mode == "auto" and evidence.status.state != "learning":
        raise RunsWhole("no plan for its shape both keeps enough hits and saves time")
    raise RunsWhole("its shape is not proven yet. Traffic does that, or `classmark calibrate --search`")


def _key(planner: Planner, inquiry: Inquiry) -> str:
    """A search of several indices is a shape of its own, for as long as none of them changes."""
    if len(inquiry.indices) == 1:
        return inquiry.shape.id
    each = [(one.state.table, _digest(planner, one, inquiry.shape)) for one in inquiry.calibrated]
    return hashlib.blake2b(repr((inquiry.shape.id, each)).encode(), digest_size=6).hexdigest()


def _alike(
    planner: Planner, target: Target, shape: Shape, shapes: Mapping[str, Evidence] | None
) -> Evidence | None:
    """On one index alone: the same shape, or one that ranks alike."""
    if shapes is None:
        shapes = planner.verdicts.shapes(str(target.state.table))
    digest = _digest(planner, target, shape)
    for key in shape.id, shape.ranking_id:
        if key in shapes and shapes[key].definition == digest:
            return shapes[key]
    is_fitted = not target.state.proves_shapes and shape.is_plain(target.binding.fields.title_and_text)
    if (
        is_fitted and shape.ranking_id not in shapes
    ):  # a table of format 1, which was fitted to the plain shapes
        return Evidence(ShapeStatus("", "", shape.length, "routed"), shape.fields, digest, width=0)
    return None


def _agree(one: Evidence, other: Evidence) -> bool:
    return bool(one.quickest and other.quickest and one.quickest.timed_as == other.quickest.timed_as)


def _digest(planner: Planner, target: Target, shape: Shape) -> str:
    return planner.definition(target.index).digest(shape.fields)
