"""optuna-dashboard on SQLite: run_optuna_dashboard.py FILE TRIALS EPOCHS

It makes the study if the file is new, and prints its address.
"""

import sqlite3
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from random import random, randrange
from wsgiref.simple_server import make_server

import optuna
from optuna_dashboard import wsgi

file, trials, epochs = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
is_new = not file.exists()
optuna.logging.set_verbosity(optuna.logging.ERROR)
storage = optuna.storages.RDBStorage(f"sqlite:///{file}")
if is_new:
    # A pair of cells has eight edges, each an operation on a state.
    choices = {f"edge {n}": optuna.distributions.IntDistribution(0, 14) for n in range(8)}
    study = optuna.create_study(storage=storage)
    first = optuna.trial.create_trial(
        value=random(),
        params={name: randrange(15) for name in choices},
        distributions=choices,
        intermediate_values={epoch: random() for epoch in range(epochs)},
    )
    study.add_trial(first)
    # The others are copies with new numbers. Through Optuna, adding them takes minutes.
    with sqlite3.connect(file) as database:
        for table in ("trials", "trial_params", "trial_values", "trial_intermediate_values"):
            rows = database.execute(f"SELECT * FROM {table}")
            names, originals = [column[0] for column in rows.description][1:], rows.fetchall()

            def copies(names: list[str] = names, originals: list = originals) -> Iterator[list]:
                for number, row in product(range(1, trials), originals):
                    new = {"trial_id": number + 1, "number": number}
                    scores = {"value": random(), "intermediate_value": random()}
                    yield [(new | scores).get(*pair) for pair in zip(names, row[1:], strict=True)]

            marks = ", ".join("?" * len(names))
            database.executemany(f"INSERT INTO {table} VALUES (NULL, {marks})", copies())
server = make_server("127.0.0.1", 0, wsgi(storage))
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
