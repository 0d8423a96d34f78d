"""Getting one request through: the rate limit, the cost cap and retries."""

import random
from collections.abc import Callable
from typing import TypeVar

from callaudit.llm.cost import Usage
from callaudit.llm.faults import Fault, Reworded, Unanswered, diagnose
from callaudit.llm.job import Job, Pace
from callaudit.llm.provider import Provider
from callaudit.llm.reply import Failure, JobStopped
from callaudit.llm.settings import ModelSettings

Answer = TypeVar("Answer")

FAILURES_IN_A_ROW = 25
"""After this many the server is taken to be down, as trying every other request would take hours."""
_LONGEST_BACKOFF = 30.0


class Sender:
    def __init__(self, settings: ModelSettings, provider: Provider, job: Job) -> None:
        self._settings = settings
        self._provider = provider
        self._job = job
        self._pace = Pace(settings.per_minute, job)
        self._failures_in_a_row = 0

    def send(self, attempt: Callable[[], tuple[Answer, Usage]], most_cost: float | None) -> Answer | Failure:
        if most_cost is None and self._job.max_cost is not None:
            raise JobStopped(
                f"--max-cost cannot be kept, as the price of {self._settings.model} is unknown. "
                "Give it with --price IN,OUT, in US dollars for a million tokens."
            )
        self._provider.connection()  # a missing key is found before anything is counted
        for retry in range(self._settings.retries + 1):
            outcome = self._try(attempt, most_cost)
            if not isinstance(outcome, Fault):
                self._failures_in_a_row = 0
                self._job.answered = True
                return outcome
            fault = outcome
            if not fault.about_prompt:
                self._job.last_failure = fault.failure
            if not fault.passing:
                return fault.failure
            if fault.retry_after is not None:
                self._pace.pause(fault.retry_after)
            elif retry < self._settings.retries:
                delay = min(self._settings.backoff * 2 ** min(retry, 16), _LONGEST_BACKOFF)
                self._job.wait(delay * random.uniform(0.75, 1.25))
        return self._give_up(fault)

    def _try(self, attempt: Callable[[], tuple[Answer, Usage]], most_cost: float | None) -> Answer | Fault:
        while True:
            self._pace.wait_for_turn()
            self._job.reserve(most_cost or 0.0)
            usage = Usage(cost=0.0 if most_cost == 0 else None)
            try:
                answer, usage = attempt()
            except Reworded:
                usage = Usage(cost=0.0)
                continue
            except Exception as error:  # litellm lets errors of many libraries through
                fault = diagnose(error, self._settings, self._provider.key_advice)
                if isinstance(error, Unanswered):
                    usage = error.usage
                elif isinstance(fault, JobStopped) or fault.failure.kind != "timeout":
                    usage = Usage(cost=0.0)  # errors are not billed, but a reply that came too late may be
                if isinstance(fault, JobStopped):
                    raise self._job.stop(fault) from None
                return fault
            finally:
                self._job.settle(most_cost or 0.0, usage)
            return answer

    def _give_up(self, fault: Fault) -> Failure:
        self._failures_in_a_row += 1
        if fault.unreachable:
            fix = "Start the server, or correct its address" if self._settings.server else "Check the network"
            raise JobStopped(f"{fault.failure} {fix}, and run the command again.")
        if self._failures_in_a_row >= FAILURES_IN_A_ROW:
            raise JobStopped(
                f"{FAILURES_IN_A_ROW} requests in a row failed. The last: {fault.failure} "
                "Run the command again later, or with fewer --workers."
            )
        return fault.failure
