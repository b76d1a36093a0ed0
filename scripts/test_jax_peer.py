"""The shapes of the JAX runner's blocks, on which its speed as a baseline rests."""

import importlib.util
import itertools
import unittest

EPOCHS_AND_BATCHES = list(itertools.product([1, 2, 7, 56, 938, 60000], [1, 22, 64, 216, 1024, 5000]))


@unittest.skipUnless(importlib.util.find_spec("jax"), "needs JAX")
class CpuBlocks(unittest.TestCase):
    def test_convolutions_are_never_in_a_loop(self) -> None:
        from jax_peer import MOST_UNROLLED, block_shape

        for epoch_steps, batch in EPOCHS_AND_BATCHES:
            steps, unroll = block_shape(epoch_steps, batch, on_gpu=False, convolves=True)
            self.assertEqual(steps, unroll)
            self.assertIn(steps, range(2, MOST_UNROLLED + 1))

    def test_dense_networks_keep_the_loop_that_can_stop_short(self) -> None:
        from jax_peer import block_shape

        for epoch_steps, batch in EPOCHS_AND_BATCHES:
            steps, unroll = block_shape(epoch_steps, batch, on_gpu=False, convolves=False)
            self.assertEqual(unroll, 1)
            self.assertIn(steps, range(1, epoch_steps + 1))
