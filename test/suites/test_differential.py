"""Random joins give the same answers with filters forced as with sieve.enabled = off."""

import unittest

from differential.trial import Trial
from harness import common_cluster

SCHEMAS = 8
QUERIES = 150


class Differential(unittest.TestCase):
    def test_random_queries(self) -> None:
        trial = Trial(common_cluster())
        for seed in range(SCHEMAS):
            trial.run_schema(seed, QUERIES)
        print(dict(trial.totals))
        self.assertEqual(trial.failures, [])
        self.assertGreater(trial.totals["compared"], SCHEMAS * QUERIES * 0.75)
        self.assertGreater(trial.totals["a filter removed rows"], SCHEMAS * QUERIES * 0.3)
