"""Proposals as attachments of a turn, one for each generator."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from callaudit.store.attachments import attach
from callaudit.store.database import Database
from callaudit.synth.proposing.proposal import Proposal

PROPOSAL = "proposal"


def proposals_in(attachments: Mapping[tuple[str, str], Any]) -> list[Proposal]:
    found = []
    for (kind, _), body in attachments.items():
        if kind == PROPOSAL:
            with suppress(ValueError):  # a newer release's, which must not keep the turn from opening
                found.append(Proposal.model_validate(body))
    return found


def attach_proposal(db: Database, dataset_id: int, position: int, proposal: Proposal) -> None:
    attach(db, dataset_id, position, PROPOSAL, proposal.model, proposal.model_dump(exclude_defaults=True))
