"""Dask frames, in threads and on a cluster of worker processes."""

import os
import signal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import adjudge
from adjudge import InputError
from adjudge.io import cluster

N = 1_200


def simulated():
    rng = np.random.default_rng(1)
    truth = rng.integers(3, size=N)
    wide = pd.DataFrame(
        {n: np.where(rng.random(N) < 0.6, truth, rng.integers(3, size=N)) for n in "abcd"},
        index=np.arange(N) * 3,
    )
    long = (
        wide.rename_axis("item").reset_index().melt("item", var_name="worker", value_name="label")
    )
    gold = {3 * row: truth[row] for row in rng.choice(N, 200, replace=False).tolist()}
    return wide, long.sample(frac=0.9, random_state=0).reset_index(drop=True), gold


def assert_same(ours, theirs):
    lazy = ours.to_frame()
    assert isinstance(lazy, dd.DataFrame)
    pd.testing.assert_frame_equal(lazy.compute(), theirs.to_frame())
    assert lazy.dtypes.tolist() == theirs.to_frame().dtypes.tolist()
    assert ours.certificate == theirs.certificate and repr(ours) == repr(theirs)


def test_without_a_cluster(tmp_path):
    wide, _, gold = simulated()
    frame = dd.from_pandas(wide, npartitions=4)
    ours, theirs = (adjudge.label(votes, gold, max_error=0.1) for votes in (frame, wide))
    assert_same(ours, theirs)
    ours.write(path := tmp_path / "labels.parquet")
    assert pd.read_parquet(path)["label"].tolist() == theirs.labels.tolist()
    with pytest.raises(InputError, match=r"Call \.compute"):
        adjudge.label(frame, gold, method="pgmv")


def test_empty_partitions_and_row_numbers_that_start_again():
    wide = simulated()[0].replace({0: "no", 1: "yes", 2: "maybe"}).reset_index(drop=True)
    wide["truth"] = wide["a"].where(wide.index % 9 == 0)
    frame = dd.from_pandas(wide, npartitions=4).query("index >= 400").reset_index(drop=True)
    whole = wide[400:].reset_index(drop=True)
    assert_same(*(adjudge.label(votes, method="majority") for votes in (frame, whole)))
    with pytest.raises(InputError, match="index has repeats"):
        adjudge.label(frame.map_partitions(lambda part: part.rename(index=str)))


def test_a_cluster_that_loses_a_worker(monkeypatch):
    _, long, gold = simulated()
    keep, killed = cluster.ClusterParts.keep, []

    def keep_then_kill(parts, doing, absorb):
        kept = keep(parts, doing, absorb)
        if doing == "Counting":  # after the shuffle, so that all of it must be done again
            holder = client.who_has(kept.handles[:1])[kept.handles[0].key][0]
            killed.append(client.run(os.getpid)[holder])
            os.kill(killed[0], signal.SIGKILL)
        return kept

    monkeypatch.setattr(cluster.ClusterParts, "keep", keep_then_kill)
    options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with (
        LocalCluster(n_workers=2, silence_logs=50, **options) as workers,
        Client(workers) as client,
    ):
        result = adjudge.label(dd.from_pandas(long, npartitions=7), gold)
        assert isinstance(result.task.partitions.parts, cluster.ClusterParts) and len(killed) == 1
        assert_same(result, adjudge.label(long, gold))


def test_shuffled_rows_with_metadata_without_a_cluster():
    _, long, gold = simulated()
    long = long.assign(item="doc " + long["item"].astype(str), topic=long["item"] % 7)
    gold = {f"doc {item}": answer for item, answer in gold.items()}
    frame = dd.from_pandas(long, npartitions=4)
    assert_same(*(adjudge.label(votes, gold, method="majority") for votes in (frame, long)))


def test_an_export_is_not_taken_for_a_plain_table():
    rows = {
        "ASSIGNMENT:task_id": [*"sstt"],
        "ASSIGNMENT:worker_id": [*"vwvw"],
        "OUTPUT:mood": [*"xxxy"],
    }
    with pytest.raises(InputError, match=r"export.*Call \.compute"):
        adjudge.label(dd.from_pandas(pd.DataFrame(rows), npartitions=2))
