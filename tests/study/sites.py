"""Sites with a table each, that take part in a study through the command."""

import json
import re

import numpy as np
from typer.testing import CliRunner

from dsmeans.cli.main import app

NAMES = ("north", "south", "east", "west")
CENTRES = 12 * np.eye(3)
NOT_DONE = 3


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def save(path, rows):
    np.savetxt(path, rows, fmt="%.3f", delimiter=",", header="a,b,c", comments="")


class Sites:
    """In the current folder, with the exchange in `shared`."""

    def __init__(self, root, *terms, names=NAMES, n_rows=60, joins=None):
        self.root, self.names, self.shared = root, names, root / "shared"
        rng = np.random.default_rng(0)
        self.truth = {name: rng.integers(3, size=n_rows) for name in names}
        self.rows = {name: rng.normal(CENTRES[self.truth[name]]) for name in names}
        for name in names:
            save(f"{name}.csv", self.rows[name])
        run("init", f"{names[0]}.csv", *terms)
        for name, options in (dict.fromkeys(names, ()) if joins is None else joins).items():
            run("join", "consortium.toml", name, *options)

    def visit(self, name, *options, exchange="shared"):
        return run("study", name, f"{name}.csv", "--exchange", exchange, "--no-wait", *options)

    def finish(self, *options, names=None):
        """Take turns until all are done. Gives the result, which must be the same for all."""
        names, results, self.n_visits = names or self.names, {}, 0
        for name in names * 20:
            if name not in results:
                self.n_visits += 1
                if (visit := self.visit(name, "--json", *options)).exit_code != NOT_DONE:
                    results[name] = json.loads(visit.stdout)
        assert results.keys() == set(names)
        assert len({result["model_hash"] for result in results.values()}) == 1
        return results[names[0]]

    def files(self, pattern="*"):
        return {path.name: path.read_bytes() for path in self.shared.glob(pattern)}

    def edit_terms(self, term, value):
        path = self.root / "consortium.toml"
        path.write_text(re.sub(rf"(?m)^{term} = .*", f"{term} = {value}", path.read_text()))
