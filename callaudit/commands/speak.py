import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from callaudit.calls.errors import AuditError
from callaudit.calls.text import counted
from callaudit.commands.models import ModelOptions, Prompts, with_model_options
from callaudit.commands.options import AsJson, DatasetName, Db, Limit, Seed
from callaudit.commands.output import print_json, progress_bar, report_problems, say, warn

if TYPE_CHECKING:
    from callaudit.audit.project import Project
    from callaudit.llm.client import Client
    from callaudit.llm.cost import Bill
    from callaudit.store.datasets import Dataset
    from callaudit.synth.speech.job import Made


def _sound(flag: str, metavar: str | None, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Sound")


Voices = Annotated[
    list[str] | None,
    _sound("--voice", "VOICE", "A Piper voice or its .onnx file, or MODEL:VOICE for litellm. Repeat it."),
]
Recognisers = Annotated[
    list[str] | None,
    _sound("--recogniser", "NAME", "whisper-base or another size, a folder, or a litellm model. Repeat it."),
]
Effects = Annotated[
    list[str] | None,
    _sound("--effect", "NAME", "Apply exactly these, or none. Else background noise and up to two others."),
]
Features = Annotated[
    list[str] | None,
    typer.Option("--feature", metavar="NAME", help="Apply exactly these speech features. Repeat it."),
]


@with_model_options
def command(
    llm: ModelOptions,
    name: Annotated[
        str | None,
        typer.Option("--name", metavar="NAME", help="What to call the new dataset. Else DATASET-spoken."),
    ] = None,
    limit: Limit = None,
    seed: Seed = 0,
    features: Features = None,
    text_only: Annotated[
        bool, typer.Option("--text-only", help="Make the rewrites and no sound. Needs no audio extra.")
    ] = False,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Set aside any rewrites and clips that the source has.")
    ] = False,
    voices: Voices = None,
    recognisers: Recognisers = None,
    effects: Effects = None,
    ablate: Annotated[
        bool, _sound("--ablate", None, "A separate clip for each effect, with it alone.")
    ] = False,
    snr: Annotated[float, _sound("--snr", "DB", "Speech over background noise or competing speech.")] = 10.0,
    noise: Annotated[Path | None, _sound("--noise", "FOLDER", "Your recordings, as the background.")] = None,
    speech_api_base: Annotated[
        str | None, _sound("--speech-api-base", "URL", "The server of litellm voices and recognisers.")
    ] = None,
    prompt: Prompts = None,
    dataset: DatasetName = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Make a spoken version of a dataset.

    It makes rewrites, clean and noisy clips, and transcripts. The same command resumes.

    Example: callaudit speak --limit 30 --snr 5
    """
    from callaudit.audit.project import Project
    from callaudit.store.replies import ReplyCache
    from callaudit.synth.speech.effects import Conditions
    from callaudit.synth.speech.job import Recipe, SpeakJob
    from callaudit.synth.speech.recognisers import DEFAULT_RECOGNISER, recogniser_named
    from callaudit.synth.speech.rewrite import Rewriter
    from callaudit.synth.speech.studio import Studio
    from callaudit.synth.speech.voices import DEFAULT_VOICES, voice_named

    if text_only and (voices or recognisers or effects or ablate or noise):
        raise AuditError("--text-only makes no sound. Leave it out, or the options for voices and noise.")
    with Project(db) as project:
        source, cache, job = _source(project, dataset), ReplyCache(project.db), llm.job()
        remote: list[Client] = [llm.client(cache, job=job)] if llm.model else []
        rewriter = Rewriter(remote[0] if remote else None, features or (), prompt)

        def connect(model: str) -> "Client":
            # One server's key is never sent to another.
            is_ours = llm.model is None or (speech_api_base and speech_api_base == llm.api_base)
            own = replace(llm, api_base=speech_api_base, api_key_env=llm.api_key_env if is_ours else None)
            remote.append(replace(own, price=None).client(cache, model, job))
            return remote[-1]

        studio = None
        if not text_only:
            studio = Studio(
                [voice_named(each, connect) for each in dict.fromkeys(voices or DEFAULT_VOICES)],
                [
                    recogniser_named(each, connect)
                    for each in dict.fromkeys(recognisers or [DEFAULT_RECOGNISER])
                ],
                Conditions(effects or (), ablate),
                snr,
                noise,
            )
        speaking = SpeakJob(project, source, name, Recipe(rewriter, studio, seed, limit, fresh))
        try:
            with progress_bar() as progress:
                made = speaking.run(llm.workers, job, progress) if remote else speaking.run(progress=progress)
        except KeyboardInterrupt:
            warn("Stopped. The same command goes on from here.")
            raise
        _report(project, made, job.spending if remote else None, as_json)


def _source(project: "Project", name: str | None) -> "Dataset":
    """Its own results do not make the same command ambiguous when it is run again."""
    from callaudit.synth.speech.job import made_by_speak

    sources = [dataset for dataset in project.datasets() if not made_by_speak(project, dataset)]
    return sources[0] if name is None and len(sources) == 1 else project.dataset(name)


def _report(project: "Project", made: "Made", spent: "Bill | None", as_json: bool) -> None:
    from callaudit.audit.figures.speech import speech_figures
    from callaudit.audit.report.speech import transcript_blocks
    from callaudit.commands.output import print_blocks

    report_problems(made.warnings)
    dataset, counts = made.dataset, made.counts
    figures = speech_figures(project, dataset, ())
    if as_json:
        print_json(
            {"dataset": dataset.name, "items": dataset.items, "unchanged": made.unchanged}
            | {name: counts[name] for name in ("messages", "clips", "vetoed")}
            | {
                "heard": figures["heard"],
                "warnings": made.warnings,
                "spent": spent and spent.as_json(),
            }
        )
        return
    parts = [counted(dataset.items, "item"), *(counted(counts[f"{n}s"], n) for n in ("message", "clip"))]
    say(f'{"Already made" if made.unchanged else "Made"} "{dataset.name}": {", ".join(parts)}.')
    if counts["vetoed"]:
        say(f"Vetoed {counted(counts['vetoed'], 'change')} that lost a gold value.")
    if spent and not made.unchanged:
        say(f"Used {spent}.")
    print_blocks(transcript_blocks(figures))
    say(f"Review it with `callaudit review --dataset {shlex.quote(dataset.name)}`.")
