"""Fingerprints of the MOSES molecules, made once and kept beside them."""

import gzip
import os
from pathlib import Path

import numpy as np
from FPSim2 import FPSim2Engine
from FPSim2.io import create_db_file
from rdkit import Chem, DataStructs
from rdkit.Chem import rdFingerprintGenerator

import bitkin

MAKERS = {
    "Morgan": rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=2048),
    "paths": rdFingerprintGenerator.GetRDKitFPGenerator(fpSize=2048),
}


def fingerprints(split, kind, n=None):
    folder = Path(os.environ["BITKIN_MOSES"])
    if not (path := folder / f"{split}-{kind}-{n or 'all'}.npy").exists():
        with gzip.open(folder / f"{split}.csv.gz", "rt") as file:
            molecules = map(Chem.MolFromSmiles, file.read().split()[1:][:n])
        texts = map(DataStructs.BitVectToFPSText, map(MAKERS[kind].GetFingerprint, molecules))
        np.save(path, bitkin.from_hex(texts, bitorder="little"))
    return np.load(path)


def as_fpsim2_rows(codes):
    """An id, the words with the first bit highest, and the count of bits."""
    columns = np.arange(len(codes)), codes.byteswap(), np.bitwise_count(codes).sum(axis=1)
    return np.column_stack([column.astype(np.uint64) for column in columns])


def fpsim2(codes, folder):
    """Its engine over these very fingerprints, which takes a query as a row, already parsed."""
    create_db_file([["C", 1]], str(folder / "db.h5"), "smiles", "Morgan", {"fpSize": 2048})
    engine, rows = FPSim2Engine(str(folder / "db.h5")), as_fpsim2_rows(codes)
    engine.storage.fps = rows[np.argsort(rows[:, -1], kind="stable")]
    engine.storage.popcnt_bins = engine.storage.calc_popcnt_bins(engine.storage.fps)
    engine.load_query = lambda query, *_, **__: query
    return engine
