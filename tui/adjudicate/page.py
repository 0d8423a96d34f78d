"""One question of a dispute as the screen holds it."""

from callaudit.calls.item import Conventions
from callaudit.calls.question import ATTRIBUTION, GOLD
from callaudit.review.dispute import CandidateAnswer, DisputeView, QuestionView
from callaudit.tui.adjudicate.comparison import Comparison
from callaudit.tui.dialogue import Dialogue, needles
from callaudit.tui.diff import ABSENT, Side
from callaudit.tui.grid import Grid
from callaudit.tui.review.panes import attribution_name


class QuestionPage:
    """The table and the dialogue for one question, and where the reader has got to in them."""

    def __init__(self, dispute: DisputeView, index: int, conventions: Conventions) -> None:
        self.dispute, self.index = dispute, index
        self.question = question = dispute.questions[index]
        self.dialogue = Dialogue(dispute.item, dispute.number, dispute.golds)
        self.table: Comparison | Grid
        if question.name == GOLD:
            self.table = Comparison([candidate.gold for candidate in question.candidates if candidate.gold])
        else:
            reply = dispute.reply(question.run)
            sides = [Side(reply.run, reply.prediction, reply.verdict)] if reply else []
            self.table = Grid(dispute.gold, dispute.turn.tools, conventions, sides)
        self.highlight()

    def highlight(self, *, reveal: bool = False) -> None:
        """Show the values of the cursor's row in the dialogue."""
        if isinstance(self.table, Comparison):
            values = list(self.table.row.values)
        else:
            row = self.table.row
            values = [option.example() for option in row.accepted.present] if row.accepted else []
            values += [cell.value for cell in row.cells if row.path and cell.value is not ABSENT]
        found = [seen for needle in needles(values, "found") if (seen := self.dialogue.find(needle))]
        self.dialogue.reader.mark([occurrence.needle for occurrence in found])
        if reveal and found:
            self.dialogue.reader.reveal(found[0].passage, found[0].offset)


def question_name(question: QuestionView) -> str:
    return f"{question.name} · {question.run}" if question.run else question.name


def candidate_name(question: QuestionView, candidate: CandidateAnswer) -> str:
    if question.name == GOLD:
        return str(candidate.gold) if candidate.gold else "drop the item"
    if question.name == ATTRIBUTION:
        return attribution_name(candidate.label, candidate.subtype)
    return candidate.label.replace("|", ", ") or "none of them"
