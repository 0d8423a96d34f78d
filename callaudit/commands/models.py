"""The options of every command that asks a model, and how such a command reports its bill."""

import inspect
import os
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from callaudit.calls.errors import AuditError
from callaudit.calls.text import counted, printable
from callaudit.commands.options import options_under
from callaudit.commands.output import warn, wrapped

if TYPE_CHECKING:
    from callaudit.llm.cache import Cache
    from callaudit.llm.client import Client
    from callaudit.llm.cost import Bill
    from callaudit.llm.job import Job
    from callaudit.llm.settings import ModelSettings, Price


_STOPPING = b"\nWaiting for the requests under way, which are paid for. Ctrl-C again drops them.\n"


_option = options_under("Model")


Prompts = Annotated[Path | None, _option("--prompt", "PATH", "Your own prompt file, or a folder of them.")]
EstimateOnly = Annotated[
    bool,
    typer.Option("--estimate", help="Count the requests and their cost; send none.", rich_help_panel="Model"),
]
ResponseHookName = Annotated[
    str | None,
    typer.Option(
        "--response-hook",
        metavar="FILE.py:NAME",
        help="Your function that makes a call for real. Calls with equal responses match.",
        rich_help_panel="ComplexFuncBench",
    ),
]
ExactValues = Annotated[
    Path | None,
    typer.Option(
        "--exact-values",
        metavar="FILE",
        help="The benchmark's exact_match_values.json: arguments that must equal the gold's.",
        rich_help_panel="ComplexFuncBench",
    ),
]


@dataclass(frozen=True, repr=False)
class ModelOptions:
    model: Annotated[
        str | None, _option("--model", "MODEL", "As litellm names it, such as openai/gpt-4o.")
    ] = None
    api_base: Annotated[
        str | None, _option("--api-base", "URL", "Your own server, such as http://127.0.0.1:8080/v1.")
    ] = None
    api_key_env: Annotated[
        str | None, _option("--api-key-env", "NAME", "The variable with the key, if not the provider's own.")
    ] = None
    temperature: Annotated[float, _option("--temperature", "T", "For sampling.")] = 0.0
    max_tokens: Annotated[
        int | None, _option("--max-tokens", "N", "The longest reply. Else 2,048, and more if it is cut off.")
    ] = None
    timeout: Annotated[float, _option("--timeout", "SECONDS", "For each try.")] = 120.0
    retries: Annotated[int, _option("--retries", "N", "After a timeout, a rate limit or a server error.")] = 4
    workers: Annotated[int, _option("--workers", "N", "Requests at once.")] = 4
    per_minute: Annotated[float | None, _option("--per-minute", "N", "The most requests a minute.")] = None
    max_cost: Annotated[
        float | None, _option("--max-cost", "DOLLARS", "Stop before this command can spend more.")
    ] = None
    price: Annotated[
        str | None, _option("--price", "IN,OUT", "Dollars for a million tokens, where litellm has no price.")
    ] = None
    jobs: "list[Job]" = field(default_factory=list)
    """Those that the command has begun. This is no option."""

    def settings(self, model: str | None = None) -> "ModelSettings":
        """For --model, or for another model that the command names, at the same address."""
        from callaudit.llm.settings import ModelSettings

        name = model or self.model
        if name is None:
            raise AuditError("Name the model with --model, such as --model openai/gpt-4o.")
        return ModelSettings(
            model=name.strip(),
            api_base=self.api_base,
            api_key_env=self.api_key_env,
            temperature=self.temperature,
            max_tokens=self.max_tokens,
            timeout=self.timeout,
            retries=self.retries,
            per_minute=self.per_minute,
            price=self._price(),
        )

    def job(self) -> "Job":
        from callaudit.llm.job import Job

        # Not print: a signal can arrive in the middle of one.
        job = Job(self.max_cost, on_interrupt=lambda: os.write(2, _STOPPING))
        self.jobs.append(job)
        return job

    def client(self, cache: "Cache | None", model: str | None = None, job: "Job | None" = None) -> "Client":
        """Give the clients of one command the same `job`, so that one cap covers them all."""
        from callaudit.llm.client import Client

        return Client(self.settings(model), cache, job or self.job())

    def _price(self) -> "Price | None":
        from callaudit.llm.settings import Price

        if self.price is None:
            return None
        try:
            reading, writing = map(float, self.price.split(","))
        except ValueError:
            raise AuditError(
                f"--price {self.price} is not two amounts. Write the US dollars for a million input tokens "
                "and a million output tokens, such as --price 2.5,10."
            ) from None
        return Price(reading, writing)


def with_model_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show a command's `llm: ModelOptions` parameter as separate options. Typer has no option groups."""
    shared = dict(inspect.signature(ModelOptions).parameters)
    del shared["jobs"]
    own = inspect.signature(command).parameters
    listed = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name in own
        for parameter in (shared.values() if name == "llm" else [own[name]])
    ]

    @wraps(command)
    def gathered(**given: Any) -> None:
        llm = ModelOptions(**{name: given.pop(name) for name in shared})
        if llm.api_base is not None and llm.model is None:
            raise AuditError("--api-base needs --model: the name that the server knows its model by.")
        if llm.workers < 1:
            raise AuditError(f"--workers is {llm.workers}. Give 1 or more.")
        command(llm=llm, **given)
        for job in llm.jobs:
            job.check_answered()

    vars(gathered)["__signature__"] = inspect.Signature(listed)
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in listed}
    return gathered


def report_estimate(estimate: "Bill", model: str, on_stdout: bool = False) -> None:
    if not estimate.requests:
        expected = "no new requests"
    else:
        cost = "unknown (--price gives one)" if estimate.cost is None else f"about {estimate.spelled_cost}"
        tokens = estimate.input_tokens + estimate.output_tokens
        expected = f"{counted(estimate.requests, 'request')}, about {tokens:,} tokens, cost {cost}"
    stream = sys.stdout if on_stdout else sys.stderr
    print(wrapped(printable(f"Estimate for {model}: {expected}."), stream), file=stream)


def report_causes(what: str, causes: Counter[str], most: int = 3) -> None:
    for cause, count in causes.most_common(most):
        warn(f"{count:,} {what}: {cause}")
    if len(causes) > most:
        warn(f"{sum(count for _, count in causes.most_common()[most:]):,} {what} for other causes.")


def until_stopped(work: Callable[[], None]) -> BaseException | None:
    """Why a job ended early, for the command to raise once it has said what was done and spent."""
    from callaudit.llm.reply import JobStopped

    try:
        work()
    except (JobStopped, KeyboardInterrupt) as cause:
        return cause
    return None
