"""Each reader, on a good file with a few random edits, gives a result or a FileFormatError."""

import io
import random
from contextlib import suppress
from functools import partial

import numpy as np
import pytest
import scipy.sparse

from bitkin import FileFormatError
from bitkin.io import read_multilabel, read_vectors
from bitkin.io.tables._grouped import read_grouped
from bitkin.io.tables._ids import read_ids
from bitkin.io.tables._supervision import read_label_sets, read_labels, read_triplets
from bitkin.io.tables._texts import read_texts


def saved(write, array):
    write(stream := io.BytesIO(), array)
    return stream.getvalue()


ARFF = b"@relation 'a: -C 1'\n@attribute l {0,1}\n@attribute x numeric\n@attribute c {a,b}\n@data\n"
SAMPLES = {
    "xc.txt": (read_multilabel, b"3 4 2\n0,1 0:1 3:.5\n 2:1\n1 1:2e1\n"),
    "svm.txt": (read_multilabel, b"# a\n1,2 1:1 3:.5\n2 2:1\n"),
    "dense.arff": (read_multilabel, ARFF + b"1,0.5,a\n0,2,b\n"),
    "sparse.arff": (read_multilabel, ARFF + b"{0 1,1 0.5}\n{2 b}\n"),
    "v.csv": (read_vectors, b'Title\nid;a;b\nx;1,5;-2e1\n"y";3;4\n'),
    "v.txt": (read_vectors, b"# a\n1.5 2 3\n4 5 6\n"),
    "v.fvecs": (read_vectors, np.int32([2, 5, 6, 2, 7, 8]).tobytes()),
    "v.npy": (read_vectors, saved(np.save, np.eye(2))),
    "v.npz": (read_vectors, saved(scipy.sparse.save_npz, scipy.sparse.eye_array(2, format="csr"))),
    "t.jsonl": (read_texts, b'{"text": "a b", "labels": ["x", 1]}\n{"text": "", "tags": "x|y"}\n'),
    "t.csv": (read_texts, b"text,labels\n\"a, b\",\"['x', 'y']\"\nc,x;y\n"),
    "g.csv": (
        partial(read_grouped, values=["v"], groups=["g"]),
        b"g,v\na,1.5\nb,NA\nb,2\nTotal,3.5\n",
    ),
    "ids.txt": (read_ids, b"id,name\n1,a\n20.0,b\n"),
    "labels.txt": (partial(read_labels, n_rows=3), b"label\na\nb\n\na\n"),
    "sets.csv": (partial(read_label_sets, n_rows=2, column="t"), b"n,t\n1,a|b\n2,\n"),
    "triplets.csv": (partial(read_triplets, n_rows=9), b"anchor,pos,neg\n0,1,2\n3,4e0,5\n"),
}
PIECES = [bytes([byte]) for byte in b"\0\t\n\r \"'#%,-.09:;?@[\\]_e{|}\xff"]
PIECES += [b"9" * 7, b"9" * 30, b"1e999", b"nan", "²".encode(), "٣".encode(), b"\\ud800"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", SAMPLES)
def test_edited_files(tmp_path, name):
    (read, good), path, rng = SAMPLES[name], tmp_path / name, random.Random(0)
    path.write_bytes(good)
    read(path)
    for _ in range(400):
        content = bytearray(good)
        for _ in range(rng.randint(1, 3)):
            place, piece = (
                rng.randint(0, len(content)),
                rng.choice([*PIECES, b"", b"", rng.randbytes(1)]),
            )
            content[place : place + rng.choice([0, 1, 1, len(piece), 9])] = piece
        path.write_bytes(content)
        with suppress(FileFormatError):
            read(path)
