"""Digests of LIDC-IDRI's nodule masks, by raddata or by pylidc itself, with the CPU time that they took.

pylidc needs an environment of its own. The two outputs must be equal:

    uv run benchmarks/explsup/lidc_masks.py raddata > ours.txt
    uv run --no-project --python 3.11 --with pylidc==0.2.3 --with 'numpy<1.24' --with 'setuptools<80' \\
        benchmarks/explsup/lidc_masks.py pylidc > theirs.txt
"""

import argparse
import hashlib
import sys
import time


def with_raddata():
    from raddata.lidc_annotations import Annotations

    annotations = Annotations.installed()
    scans = {scan.id: scan for scan in annotations.scans()}
    return lambda number: [
        (nodule.consensus(), nodule.box, nodule.masks) for nodule in annotations.nodules(scans[number])
    ]


def with_pylidc():
    import pylidc
    from pylidc.utils import consensus

    return lambda number: [
        consensus(group) for group in pylidc.query(pylidc.Scan).get(number).cluster_annotations(verbose=False)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("reader", choices=["raddata", "pylidc"])
    parser.add_argument("--every", type=int, default=12, help="take every n-th of the 1,018 scans")
    arguments = parser.parse_args()
    nodules = {"raddata": with_raddata, "pylidc": with_pylidc}[arguments.reader]()
    start = time.process_time()
    for scan in range(arguments.every, 1019, arguments.every):
        for agreed, box, masks in nodules(scan):
            digest = hashlib.sha256(b"".join(mask.tobytes() for mask in [agreed, *masks])).hexdigest()[:16]
            print(scan, [(int(part.start), int(part.stop)) for part in box], len(masks), agreed.sum(), digest)
    print(f"{time.process_time() - start:.1f} s of CPU time", file=sys.stderr)


if __name__ == "__main__":
    main()
