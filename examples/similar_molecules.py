"""Find the molecules that are most like salicylic acid.

pip install rdkit
python examples/similar_molecules.py
"""

from collections.abc import Iterable

import numpy as np
from rdkit import Chem, DataStructs
from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

import bitkin

LIBRARY = {
    "aspirin": "CC(=O)Oc1ccccc1C(=O)O",
    "caffeine": "Cn1cnc2c1c(=O)n(C)c(=O)n2C",
    "ibuprofen": "CC(C)Cc1ccc(cc1)C(C)C(=O)O",
    "methyl salicylate": "COC(=O)c1ccccc1O",
    "paracetamol": "CC(=O)Nc1ccc(O)cc1",
}


def fingerprints(smiles: Iterable[str]) -> np.ndarray:
    morgan = GetMorganGenerator(radius=2, fpSize=2048)
    vectors = (morgan.GetFingerprint(Chem.MolFromSmiles(each)) for each in smiles)
    return bitkin.from_hex(map(DataStructs.BitVectToFPSText, vectors), bitorder="little")


index = bitkin.TanimotoIndex(2048)
index.add(fingerprints(LIBRARY.values()), ids=list(LIBRARY))
_, similarities, names = index.range_search(fingerprints(["OC(=O)c1ccccc1O"]), threshold=0.4)
for name, similarity in zip(names, similarities, strict=True):
    print(f"{similarity:.2f} {name}")
