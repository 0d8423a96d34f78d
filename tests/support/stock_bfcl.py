"""The real `bfcl-eval` evaluator, run from its wheel on exported data and results.

Its model handlers import every provider's SDK, so they are replaced by one that decodes native results.
With CALLAUDIT_TEST_STOCK_BFCL set to an installed `bfcl` command, that runs instead, with nothing replaced.
"""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

MODEL = "gpt-4o-2024-11-20-FC"


class StockBfcl:
    def __init__(self, wheel, folder, data):
        """Unpacks the package in `folder`, and copies the exported `data` over its own."""
        self._folder = folder
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(folder)
        shutil.copytree(data, folder / "bfcl_eval" / "data", dirs_exist_ok=True)

    def passes(self, results):
        """For each folder of results, whether each id passes. The evaluator must not raise."""
        roots = [self._folder / f"run{number}" for number in range(len(results))]
        for root, folder in zip(roots, results, strict=True):
            shutil.copytree(folder, root / "result" / MODEL)
        installed = os.environ.get("CALLAUDIT_TEST_STOCK_BFCL")
        evaluate = [installed, "evaluate", "--model", MODEL, "--test-category", "single_turn,multi_turn"]
        commands = [
            [*evaluate, "--result-dir", root / "result", "--score-dir", root / "score"] for root in roots
        ]
        settings = {
            "PYTHONPATH": str(self._folder),
            "BFCL_PROJECT_ROOT": str(self._folder),
            "OPENAI_API_KEY": "unused",
        }
        for command in commands if installed else [[sys.executable, __file__, *roots]]:
            done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr[-3000:]
        return [_passes(root) for root in roots]


def _passes(root):
    def ids(folder):
        lines = (line for file in (root / folder).rglob("*.json") for line in file.read_bytes().splitlines())
        return {json.loads(line).get("id") for line in lines}

    assert len(list(root.rglob("*_score.json"))) == len(list(root.rglob("*_result.json")))
    failed = ids("score")
    return {name: name not in failed for name in ids("result")}


def _evaluate(roots):
    handlers = "bfcl_eval.model_handler"
    for name in ("tenacity", "pandas", "bfcl_eval.constants.model_config", f"{handlers}.base_handler"):
        sys.modules[name] = MagicMock()
    for language in ("java", "js"):
        sys.modules[f"{handlers}.parser.{language}_parser"] = MagicMock()
    from bfcl_eval.eval_checker import eval_runner
    from bfcl_eval.eval_checker.multi_turn_eval import multi_turn_utils
    from bfcl_eval.model_handler.utils import convert_to_function_call

    handler = SimpleNamespace(
        decode_ast=lambda result, *_, **__: [{k: json.loads(v) for k, v in call.items()} for call in result],
        decode_execute=lambda result, **_: convert_to_function_call(result),
    )
    eval_runner.get_handler = lambda name: handler
    eval_runner.generate_leaderboard_csv = eval_runner.update_leaderboard_table_with_local_score_file = (
        MagicMock()
    )
    for root in roots:
        eval_runner.main(None, ["single_turn", "multi_turn"], root / "result", root / "score")
        for name in [name for name in vars(multi_turn_utils) if name.endswith("_instance")]:
            delattr(multi_turn_utils, name)  # it keeps the backends of each item for good


if __name__ == "__main__":
    _evaluate(map(Path, sys.argv[1:]))
