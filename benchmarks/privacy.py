"""What a member that knows all other rows learns about one row, by the attack in the tests.

python -m benchmarks.privacy
"""

from benchmarks.printout import print_table
from tests.protocol.sums.test_privacy import CASES, error_kept

SEEDS = {2: 8, 16: 3, 64: 3}

if __name__ == "__main__":
    rows = (
        (case.capitalize(), *(f"{error_kept(case, d, range(n)):.2f}" for d, n in SEEDS.items()))
        for case in CASES
    )
    print_table("The share of the error that stays", ("", *(f"{d} columns" for d in SEEDS)), rows)
